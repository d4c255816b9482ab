// Von Weizsaecker's kinetic energy: exact for one fermion, and a lower bound for any number.
//
// It needs finite densities, one in each column, and takes negative values as zero. No result
// depends on the number of threads or on the other densities.
#pragma once

#include "base/matrix.hpp"

namespace krr::dft {

/// Half the sum of the squared steps of sqrt(n), which has no 0 / 0 at the walls. Divided by the
/// grid's step it is the energy, to second order and never above it: a difference quotient is a
/// mean of the slope. `out` is 1 by densities.
void von_weizsaecker(View<double> densities, View<double> out);

}  // namespace krr::dft
