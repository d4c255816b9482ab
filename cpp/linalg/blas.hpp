// Matrix products by a BLAS that is found at run time, so that none is linked or bundled. It is
// called from the core's threads, and must start none of its own meanwhile.
#pragma once

#include "base/matrix.hpp"

namespace krr::blas {

/// `dgemm` has the Fortran interface with 32-bit integers, and stays loaded.
void attach(void* dgemm);

/// c = sign a b, plus what c held if `keep`. False, with nothing done, if no BLAS is attached or
/// the views do not suit one.
bool multiply(View<double> c, bool keep, double sign, View<double> a, View<double> b);

/// How many products the BLAS has done.
Index products();

}  // namespace krr::blas
