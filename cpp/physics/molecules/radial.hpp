// One term of the kernel as a function of the squared distance s = |d|^2 of its features, d = x -
// y.
//
// A centre y with the charge a and the dipole g contributes the energy a K + A t, where t = g . d.
// Its gradient in x is u d + A g, with u = B t - A a. Here K = w k, A = -2 w k', B = -4 w k'' and
// C = -4 w k''', so that by s the derivative of K is -A / 2, that of A is B / 2 and that of B is C.
#pragma once

#include "base/lanes.hpp"
#include "kernels/formulas.hpp"
#include "physics/molecules/fragments.hpp"

namespace krr::molecules {

template <class T>
struct Link {
  Lanes<T> K, A, B, C;
};

template <class T>
class Radial {
 public:
  Radial(const Fragment& term, double sigma)
      : kernel_(term.kernel),
        rate_(T(argument_factor(kernel_)) / (T(sigma) * T(sigma))),
        third_(T(1.0) / T(3.0)),
        k_(term.weight),
        a_(T(-2.0) * k_ * rate_),
        b_(T(2.0) * a_ * rate_) {}

  /// What the caller does not read is not computed.
  KRR_INLINE Link<T> operator()(Lanes<T> s) const {
    using enum Kernel;
    Lanes<T> u = s * splat(rate_);
    u = select(high(u) < 1e100, u, Lanes<T>(splat(1e100)));  // Overflow must give 0, not NaN.
    if (kernel_ == kCauchy) return link<kCauchy>(u);
    return kernel_ == kGaussian ? link<kGaussian>(u) : link<kMatern52>(u);
  }

 private:
  template <Kernel K>
  KRR_INLINE Link<T> link(Lanes<T> u) const {
    const Lanes<T> third = splat(third_);
    return {splat(k_) * formula<K, 0>(u, third), splat(a_) * formula<K, 1>(u, third),
            splat(b_) * formula<K, 2>(u, third), splat(b_ * rate_) * formula<K, 3>(u, third)};
  }

  Kernel kernel_;
  T rate_, third_, k_, a_, b_;
};

}  // namespace krr::molecules
