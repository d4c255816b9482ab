// Measures potentials by what they do to a density.
//
// In von Weizsaecker's functional on the unit box, a change u of the potential lowers the energy at
// second order by 2 integral F^2 / n, where F(x) is the integral of n (u - mean u) up to x. That is
// exact for one fermion. Constants count for nothing, and ripples for little.
//
// It needs finite potentials, and a density that is not negative and somewhere positive. The
// response is linear in the potential, and zero where the density vanishes. No result depends on
// the number of threads or on the other potentials.
#pragma once

#include "base/matrix.hpp"

namespace krr::dft {

/// For each column u of `potentials`, the vector whose squared norm is that energy. `density` is a
/// column.
void response(View<double> density, View<double> potentials, View<double> out);

/// For each column, the coordinates of r along the orthonormal columns of `axes`, and then the
/// length of what they leave out, where r is its response less `origin`. That length comes from a
/// difference of squares, so it is good to about 1e-8 |r|.
void response_coordinates(View<double> density, View<double> origin, View<double> axes,
                          View<double> potentials, View<double> out);

}  // namespace krr::dft
