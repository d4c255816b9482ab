// The lowest eigenstates of -φ''/2m + v φ = E φ between hard walls, by Numerov's method.
#pragma once

#include "base/matrix.hpp"

namespace krr::numerov {

/// Where the results go. State j of potential p is column p * n_states + j.
struct States {
  Index n_states;
  double* energies;
  double* kinetic_energies;
  View<double> orbitals;  ///< step * Σφ² = 1, and the first value that is not zero is positive
};

/// Each column of `v` is a potential on an even grid whose first and last points are the walls.
/// A column's results depend, bit for bit, on neither the other columns nor the thread count.
/// Throws std::invalid_argument for a value inside the walls that is not finite, and
/// NumericalError for a state that the grid does not resolve.
void solve(View<double> v, double step, double mass, const States& states);

}  // namespace krr::numerov
