// The part of the span method that lies within the span: a factor of the values and the strong
// directions, with conjugate gradients for the rest. Its vectors are fields over the span, each
// flattened to a row, so that all the values come first, then each direction in turn.
#pragma once

#include "gram/gradient_system.hpp"
#include "gram/gradients.hpp"
#include "solve/span_costs.hpp"
#include "solve/span_factor.hpp"

namespace krr {

/// Each row of x holds an `outer` by `inner` table, row by row. Gives them column by column.
template <class T>
Matrix<T> reorder(View<T> x, Index outer, Index inner);

[[noreturn]] void refuse_span(const SpanJob& job, double bytes);

template <class T>
class SpanSystem {
 public:
  /// It refers to `coordinates`, which are points by directions. `fixed_bytes` of the job's memory
  /// are already spoken for.
  SpanSystem(const Gradients& gradients, const Ids& ids, View<T> roots, View<T> coordinates,
             double sigma, const SpanJob& job, double fixed_bytes);

  /// As Outcome::level.
  double level() const { return level_; }

  /// Factorises the small blocks K + lambda and A + lambda. The large factor waits for solve().
  void shift(double lambda);
  /// The strain of the worse block, which is infinite if one broke down.
  double block_strain() const { return std::max(values_.strain, slopes_.strain); }
  /// The Cholesky factor of A + lambda.
  View<T> slopes() const { return slopes_.factor; }

  /// Overwrites the rows with their solutions, and adds to the count of steps. More directions
  /// count as strong after a stall. False if the large factorisation breaks down.
  bool solve(View<T> rows, Index first_probe, int& iterations);
  /// The same with the factor that solve() has left. Throws NumericalError after a stall.
  void solve_again(View<T> rows) const;

  /// The factor of the whole system, sample by sample. It needs a direct job.
  View<T> whole_factor() const;
  /// NaN unless every direction is strong.
  double log_determinant() const;

 private:
  /// The least eigenvalue of a factorised block, from above, and the strain that it implies.
  struct Block {
    Matrix<T> factor;
    double floor = 0, strain = std::numeric_limits<double>::infinity();
  };

  Index size() const { return coordinates_.rows; }
  Index rank() const { return coordinates_.cols; }
  Block examine(View<T> kernel, Index stream) const;
  bool factorise(Index fewest, Index sides);
  Matrix<T> apply(View<T> rows) const;
  void solve_strong(View<T> rows) const;
  void solve_weak(View<T> rows) const;
  Matrix<T> precondition(View<T> rows) const;
  bool iterate(View<T> rows, Index first_probe, int max_iterations, int& iterations) const;

  GradientSystem<T> system_;
  View<T> coordinates_;
  SpanJob job_;
  double fixed_bytes_, stiffness_, level_, lambda_ = 0;
  SpanCosts costs_;
  std::vector<double> scales_;  ///< the root of the diagonal, lambda included
  Block values_, slopes_;
  Index strong_ = -1;
  Matrix<T> factor_;
};

}  // namespace krr
