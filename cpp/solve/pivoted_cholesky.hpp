// K ~ F F^T from a few columns of K, which is never formed. It serves the low-rank solvers, the
// preconditioner and the Nystroem approximation.
//
// It needs a positive semi-definite kernel with one row to a sample. K - F F^T is then positive
// semi-definite too, so its diagonal bounds all that is left out. The pivots are drawn at random,
// from a fixed stream: they depend on neither the threads nor earlier calls.
#pragma once

#include "gram/gram.hpp"
#include "solve/data.hpp"

namespace krr {

enum class Aim {
  /// Reach the tolerance, and give up as soon as the rank allowed looks too small for that.
  kExact,
  /// The smallest mean error for the rank, with less care for outlying points. Test points are
  /// never pivots.
  kApproximate,
};

/// The first `rank` columns of F. Its sizes are relative to the largest diagonal entry of K.
struct Truncation {
  Index rank;
  double largest, mean;    ///< of the diagonal of K - F F^T
  double entry_error = 0;  ///< of a typical entry of F F^T, from truncation and rounding
};

template <class T>
class PivotedCholesky {
 public:
  /// Is shown the factor's progress after each block of columns, and says whether to add more.
  using Watcher = std::function<bool(const std::vector<Truncation>&)>;

  /// `samples` are the first ones of the data, in order. It adds columns until no diagonal entry of
  /// K - F F^T is above what `lambda` can notice.
  PivotedCholesky(const Data& data, const Gram<T>& gram, const Selection& samples, double sigma,
                  double lambda, Index max_rank, Aim aim, const Watcher& go_on = {});

  double sigma() const { return sigma_; }
  bool converged() const { return converged_; }
  Index rank() const { return std::ssize(pivots_); }
  /// These rows of F are lower triangular.
  const Ids& pivots() const { return pivots_; }

  /// F, after the data's unpenalised columns if they are asked for.
  View<T> features(bool unpenalised) const {
    return unpenalised ? storage_.col_range(0, data_.free() + rank())
                       : storage_.col_range(data_.free(), rank());
  }

  /// The shortest that is accurate enough for a relative `lambda`, or else all of F.
  const Truncation& truncation(double lambda) const;

  /// The largest entry of K - F F^T that a relative `lambda` cannot notice.
  static double tolerance(double lambda);

 private:
  Ids draw_candidates(Index count, double threshold) const;
  bool add_block(double threshold, Index room);
  bool hopeless(double target, Index max_rank) const;

  const Data& data_;
  const Gram<T>& gram_;
  const Selection& samples_;
  double sigma_;
  double unit_;     ///< the largest diagonal entry of K
  Index eligible_;  ///< how many of the first samples may be pivots
  Matrix<T> storage_, diagonal_;
  Ids pivots_;
  std::vector<Truncation> truncations_;
  bool converged_ = false;
};

}  // namespace krr
