// The formula of each kernel, for vectors of either precision. Orders that are asked for side by
// side share their exponential or quotient once they are inlined.
#pragma once

#include "kernels/exp.hpp"
#include "kernels/kernel.hpp"

namespace krr {

/// The factor that makes a distance, divided by sigma or its square, the argument u of formula().
constexpr double argument_factor(Kernel kernel) {
  if (kernel == Kernel::kGaussian) return 0.5;
  return kernel == Kernel::kMatern32 ? 3 : kernel == Kernel::kMatern52 ? 5 : 1;
}

/// The kernel, or a derivative of it with respect to u. Only those with a smooth gradient have
/// order 3.
template <Kernel K, int Order, class V>
KRR_INLINE V formula(V u, V third) {
  const V one = splat(1.0), half = splat(0.5), quarter = splat(0.25);
  if constexpr (K == Kernel::kGaussian || K == Kernel::kLaplacian) {
    return Order % 2 ? -exp_minus(u) : exp_minus(u);
  } else if constexpr (K == Kernel::kCauchy) {
    const V q = one / (one + u);
    if (Order == 3) return -(V(splat(6.0)) * (q * q) * (q * q));
    return Order == 0 ? q : Order == 1 ? -(q * q) : (q + q) * (q * q);
  } else {
    const V r = sqrt(u), e = exp_minus(r);
    const auto regular = [&](V value) { return select(high(r) > 0, value, V{}); };
    if constexpr (K == Kernel::kExponential) {
      if (Order == 2) return regular(quarter * (one + r) * e / (u * r));
      return Order == 0 ? e : regular(-(half * e) / r);
    } else if constexpr (K == Kernel::kMatern32) {
      return Order == 0 ? (one + r) * e : Order == 1 ? -(half * e) : regular(quarter * e / r);
    } else {
      if (Order == 3) return regular(-(half * quarter * third * e) / r);
      if (Order == 2) return quarter * third * e;
      return Order == 0 ? mul_add(u, third, one + r) * e : -(half * third) * (one + r) * e;
    }
  }
}

}  // namespace krr
