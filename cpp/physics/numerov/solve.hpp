// The lowest eigenstates of -φ''/2m + v φ = E φ between hard walls, by Numerov's method.
#pragma once

#include "base/matrix.hpp"

namespace krr::numerov {

/// Where the results go. State j of potential p is column p * n_states + j.
struct States {
  Index n_states;
  double* energies;
  double* kinetic_energies;
  double* errors;         ///< an estimate of each energy's distance from the continuous problem's
  bool* bound;            ///< whether the level is nearly the same without the walls
  View<double> orbitals;  ///< step * Σφ² = 1, and the first value that is not zero is positive
};

/// Each column of `v` is a potential on an even grid whose first and last points are the walls.
/// A column's results depend, bit for bit, on neither the other columns nor the thread count.
/// Needs at least three points, and a positive step, mass and tolerance.
/// Throws std::invalid_argument for a value inside the walls that is not finite. Throws a
/// NumericalError that names enough points for a state that the grid does not resolve, or whose
/// error exceeds `tolerance` times its kinetic energy. The tolerance may be infinite.
void solve(View<double> v, double step, double mass, double tolerance, const States& states);

}  // namespace krr::numerov
