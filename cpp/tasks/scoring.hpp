// Forms the residuals of Solutions at held-out samples, feeds them to the reducers, and scores
// each cell. It is threaded, and its sums have a fixed order.
#pragma once

#include "solve/solutions.hpp"
#include "tasks/reducers.hpp"

namespace krr {

/// One cell, pooled over folds.
struct Score {
  double loss = 0;    ///< NaN if a fold had no usable solution
  double noise = 0;   ///< the same function of the estimated rounding errors
  double strain = 0;  ///< the largest
  Status status = Status::kSolved;

  void add(const Score& other, Loss kind);
};

/// One Solutions to be scored, and the places of the results.
template <class T>
struct Candidate {
  double sigma;
  const Solutions<T>* solutions;
  Score* scores;  ///< for each lambda
  /// As Line::kept, for the held-out rows of this candidate. Empty if not wanted.
  View<double> kept;
};

template <class T>
class Scorer {
 public:
  Scorer(const Prepared<T>& prepared, Loss loss) : prepared_(prepared), loss_(loss) {}

  /// For coefficients of the training rows. The candidates share the work on the kernel.
  void by_kernel(const std::vector<Candidate<T>>& candidates, const Selection& training,
                 const Ids& held_out) const;

  /// For coefficients of features, which have a row for every sample.
  void by_features(const Candidate<T>& candidate, View<T> features, const Ids& held_out) const;

  /// For Solutions that carry their residuals.
  void by_residuals(const Candidate<T>& candidate, const Ids& training) const;

 private:
  /// form(first, rows, out) writes the residuals of all candidates, side by side, for the samples
  /// from `first` on. `rows` points to the numbers of their scored rows.
  template <class Form>
  void score(const std::vector<Candidate<T>>& candidates, const Ids& ids, Form form) const;
  /// Turns a candidate's kernel sums into residuals.
  void subtract_labels(const Solutions<T>& solutions, const Index* rows, View<T> out) const;

  const Prepared<T>& prepared_;
  Loss loss_;
};

}  // namespace krr
