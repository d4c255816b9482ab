// The kernel as F F^T, for the features F of a pivoted Cholesky factor. All costs are O(n r^2).
#pragma once

#include "solve/factor.hpp"
#include "solve/pivoted_cholesky.hpp"

namespace krr {

/// H = (1 - S F N^-1 F^T S) / lambda, with the normal matrix N = F^T S S F + lambda. The difference
/// cancels, so solve() only suits a preconditioner, and leaves its Outcome without estimates.
/// features.hpp works with N itself instead.
template <class T>
class LowRankFactor final : public Factor<T> {
 public:
  /// For the first n rows. With `unpenalised`, those columns come first in F, get no lambda in N,
  /// and are thereby projected out of H.
  LowRankFactor(const Training<T>& training, const PivotedCholesky<T>& pivoted, Index n,
                bool unpenalised);

  /// A larger lambda uses fewer of the features.
  void shift(Lambdas lambdas) override;
  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override;
  double log_determinant(Index n) const override;
  void inverse_blocks(const Partition& groups, View<T> out) override;

  /// The Cholesky factor of N, which is empty if that broke down.
  View<T> normal() const { return normal_; }
  /// The lower triangle of F^T S S F.
  View<T> gram() const { return gram_; }
  /// x S F.
  Matrix<T> project(View<T> x) const;
  /// S F w^T: rows of the system by the rows of w.
  Matrix<T> expand(View<T> w) const;

  /// The largest of the scales, and the trace of S K S.
  double heaviest() const { return heaviest_; }
  double trace() const { return trace_; }
  /// How far the features go for this lambda.
  const Truncation& truncation(double lambda) const {
    return pivoted_.truncation(lambda / (heaviest_ * heaviest_));
  }

 private:
  /// Some rows of S F by its first columns. They are copied into `buffer` unless they can be read
  /// where they are.
  View<T> block(Index first, Index count, Index columns, Matrix<T>& buffer) const;
  bool streams(Index vectors) const;
  template <class Term>
  Matrix<T> sum_over_rows(Index height, Term term) const;

  const Training<T>& training_;
  const PivotedCholesky<T>& pivoted_;
  Index n_, free_;
  View<T> features_;
  bool in_place_;
  double heaviest_, trace_, lambda_ = 0;
  Matrix<T> gram_, workspace_;
  View<T> normal_;
};

}  // namespace krr
