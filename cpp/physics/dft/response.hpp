// Measures potentials by what they do to a density.
//
// In von Weizsaecker's functional on the unit box, a change u of the potential lowers the energy at
// second order by 2 integral F^2 / n, where F(x) is the integral of n (u - mean u) up to x. That is
// exact for one fermion. Constants count for nothing, and ripples for little.
#pragma once

#include "base/matrix.hpp"

namespace krr::dft {

/// For each column u of `potentials`, the vector whose squared norm is that energy. `density` is a
/// column.
void response(View<double> density, View<double> potentials, View<double> out);

/// For each column, the squares of axes^T r and then |r|^2, where r is its response less `centre`.
void response_squares(View<double> density, View<double> centre, View<double> axes,
                      View<double> potentials, View<double> out);

}  // namespace krr::dft
