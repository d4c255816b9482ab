// Matrix products by a BLAS that is found at run time, so that none is linked or bundled. It is
// called from the core's threads, and must start none of its own meanwhile.
#pragma once

#include <vector>

#include "base/matrix.hpp"

namespace krr::blas {

/// A thread count that a library keeps for each calling thread, as OpenMP and MKL do. A limit that
/// the caller sets does not reach the core's threads, so each product sets it to one itself.
struct ThreadSetting {
  int (*get)();
  void (*set)(int);
};

/// `dgemm` has the Fortran interface with 32-bit integers. All the functions stay loaded.
void attach(void* dgemm, std::vector<ThreadSetting> settings);

/// Waits for the products under way, and leaves later ones to the core. A BLAS frees its buffers
/// when the process exits, although other threads may still be computing.
void detach();

/// c = sign a b, plus what c held if `keep`. False, with nothing done, if no BLAS is attached or
/// the views do not suit one.
bool multiply(View<double> c, bool keep, double sign, View<double> a, View<double> b);

/// How many products the BLAS has done.
Index products();

}  // namespace krr::blas
