// The residuals of leaving out each group of samples, without a refit.
//
// Let P = H - H U (U^T H U)^-1 U^T H be the inverse with the unpenalised columns projected out, so
// that beta = P S y. Leaving out the rows g gives them the residuals S_g^-1 P_gg^-1 beta_g.
#pragma once

#include "solve/solutions.hpp"

namespace krr {

template <class T>
class LeaveOut {
 public:
  /// The request must name groups. It refers to its arguments.
  LeaveOut(Factor<T>& factor, const Training<T>& training, const Request& request);

  /// Asks the factor for its blocks, once it has solved for the lambda from `first` on.
  void take_blocks(Index first, Index count) {
    factor_.inverse_blocks(groups_, blocks_.col_range(first, count));
  }

  /// Turns s.residuals from beta, in the basis of the blocks, into what Solutions promises, and
  /// adds the errors of this step to the cells. `couplings` is (U^T H U)^-1 for each lambda. If it
  /// is empty, the blocks are those of a LowRankFactor: already P, with errors relative to
  /// 1 / lambda.
  void finish(Solutions<T>& s, View<T> couplings, double label_size) const;

 private:
  struct Errors;
  void finish_cell(Solutions<T>& s, Index l, View<T> coupling, View<T> probes,
                   double label_size) const;
  void apply_block(const Cell& cell, Index g, View<T> inverse, const double* diagonal, View<T> beta,
                   View<T> probes, Errors& errors) const;

  Factor<T>& factor_;
  const Training<T>& training_;
  const Request& request_;
  Index width_;  ///< rows of a sample in the blocks
  Partition groups_;
  Matrix<T> blocks_;   ///< a column for each lambda
  Matrix<T> factors_;  ///< -1 / S for each row of the blocks
};

}  // namespace krr
