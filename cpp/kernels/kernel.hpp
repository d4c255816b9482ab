// The kernels as functions of distance. Each is 1 at zero distance and positive definite, and its
// values are right to a few units in the last place of either precision.
#pragma once

#include <string>

#include "base/matrix.hpp"

namespace krr {

enum class Kernel { kGaussian, kLaplacian, kExponential, kMatern32, kMatern52, kCauchy };

Kernel kernel_named(const std::string& name);

/// A "distance" in the core is L1 for the Laplacian kernel, and the square of L2 for the others.
constexpr bool uses_l1(Kernel kernel) { return kernel == Kernel::kLaplacian; }

/// Whether a function drawn from the kernel has a gradient. Only such kernels have eigenvalues
/// that fall to rounding level.
constexpr bool is_smooth(Kernel kernel) {
  return kernel != Kernel::kLaplacian && kernel != Kernel::kExponential;
}

/// Turns distances into kernel values; `out` may be `distances`. With `order` 1 or 2, gives that
/// derivative with respect to the distance, and zero where it is singular.
template <class T>
void evaluate(Kernel kernel, double sigma, View<T> distances, View<T> out, int order = 0);

}  // namespace krr
