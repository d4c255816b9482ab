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
  /// For each row, what each step took from the squared energy norm of its error.
  std::vector<std::vector<double>> gains;
  double quotient = std::numeric_limits<double>::infinity();  ///< the least Rayleigh quotient seen
};

/// Solves x A = rhs, starting from x = 0, until done(descent, residual).
template <class T, class Done>
Descent conjugate_gradients(const Operator<T>& apply, const Operator<T>& precondition, View<T> rhs,
                            View<T> x, int max_iterations, Done done) {
  const Index q = rhs.rows;
  const Matrix<T> residual = copy_as<T>(rhs), steps(q, 1);
  Matrix<T> direction = precondition(residual), energy = row_dots<T>(residual, direction);
  Descent descent;
  descent.gains.resize(q);
  while (descent.iterations < max_iterations) {
    ++descent.iterations;
    const Matrix<T> image = apply(direction), curvature = row_dots<T>(direction, image);
    const Matrix<T> lengths = row_dots<T>(direction, direction);
    for (Index r = 0; r < q; ++r) {
      const bool active = high(energy(r)) > 0 && high(curvature(r)) > 0;
      steps.set(r, 0, active ? energy(r) / curvature(r) : T(0.0));
      descent.gains[r].push_back(active ? high(steps(r) * energy(r)) : std::abs(high(energy(r))));
      if (active) {
        descent.quotient = std::min(descent.quotient, high(curvature(r)) / high(lengths(r)));
      }
    }
    add_scaled_rows<T>(steps, direction, x);
    scale<T>(-1.0, steps);
    add_scaled_rows<T>(steps, image, residual);
    if ((descent.converged = done(descent, View<T>(residual)))) break;

    Matrix<T> next = precondition(residual), next_energy = row_dots<T>(residual, next);
    for (Index r = 0; r < q; ++r) {
      steps.set(r, 0, high(energy(r)) > 0 ? next_energy(r) / energy(r) : T(0.0));
    }
    add_scaled_rows<T>(steps, direction, next);
    direction = std::move(next);
    energy = std::move(next_energy);
  }
  return descent;
}

}  // namespace krr
