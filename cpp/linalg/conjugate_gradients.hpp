// Preconditioned conjugate gradients. Each right-hand side is a row, with its own step lengths.
// Both operators must be symmetric and positive definite. The caller decides when to stop.
#pragma once

#include <limits>
#include <vector>

#include "base/lanes.hpp"
#include "linalg/multiply.hpp"

namespace krr {

struct Descent {
  int iterations = 0;
  bool converged = false;
  Index active = 0;  ///< the first rows, which go on. The caller may lower it after any step.
  /// For each row, what each step took from the squared energy norm of its error.
  std::vector<std::vector<double>> gains;
  double quotient = std::numeric_limits<double>::infinity();  ///< the least Rayleigh quotient seen
};

/// Solves x A = rhs, starting from x = 0, until done(descent, residual).
template <class T, class Done>
Descent conjugate_gradients(const Operator<T>& apply, const Operator<T>& precondition, View<T> rhs,
                            View<T> x, int max_iterations, Done done) {
  const Matrix<T> residuals = copy_as<T>(rhs), steps(rhs.rows, 1);
  Matrix<T> direction = precondition(residuals), energy = row_dots<T>(residuals, direction);
  Descent descent{.active = rhs.rows, .gains = std::vector<std::vector<double>>(rhs.rows)};
  View<T> residual = residuals;
  while (descent.iterations < max_iterations) {
    ++descent.iterations;
    const Matrix<T> image = apply(direction), curvature = row_dots<T>(direction, image);
    const Matrix<T> lengths = row_dots<T>(direction, direction);
    for (Index r = 0; r < descent.active; ++r) {
      const bool moves = high(energy(r)) > 0 && high(curvature(r)) > 0;
      steps.set(r, 0, moves ? energy(r) / curvature(r) : T(0.0));
      descent.gains[r].push_back(moves ? high(steps(r) * energy(r)) : std::abs(high(energy(r))));
      if (moves) {
        descent.quotient = std::min(descent.quotient, high(curvature(r)) / high(lengths(r)));
      }
    }
    add_scaled_rows<T>(steps, direction, x.row_range(0, descent.active));
    scale<T>(-1.0, steps);
    add_scaled_rows<T>(steps, image, residual);
    if ((descent.converged = done(descent, residual))) break;

    residual = residual.row_range(0, descent.active);
    Matrix<T> next = precondition(residual), next_energy = row_dots<T>(residual, next);
    for (Index r = 0; r < descent.active; ++r) {
      steps.set(r, 0, high(energy(r)) > 0 ? next_energy(r) / energy(r) : T(0.0));
    }
    add_scaled_rows<T>(steps, direction, next);
    direction = std::move(next);
    energy = std::move(next_energy);
  }
  return descent;
}

}  // namespace krr
