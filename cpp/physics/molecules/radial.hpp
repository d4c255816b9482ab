// One term of the kernel as a function of the squared distance s = |d|^2 of its features, d = x -
// y.
//
// A centre y with the charge a and the dipole g contributes the energy a K + A t, where t = g . d.
// Its gradient in x is u d + A g, with u = B t - A a. Here K = w k, A = -2 w k', B = -4 w k'' and
// C = -4 w k''', so that by s the derivative of K is -A / 2, that of A is B / 2 and that of B is C.
#pragma once

#include "base/lanes.hpp"
#include "physics/molecules/fragments.hpp"

namespace krr::molecules {

template <class T>
struct Link {
  Lanes<T> K, A, B, C;
};

/// k = 1 / (1 + s / sigma^2). On molecules this Cauchy kernel is a little more accurate than the
/// Gaussian, a tenth more than Matern's, and needs no exponential.
template <class T>
class Radial {
 public:
  Radial(const Fragment& term, double sigma)
      : weight_(term.weight), rate_(T(1.0) / (T(sigma) * T(sigma))) {}

  /// What the caller does not read is not computed.
  KRR_INLINE Link<T> operator()(Lanes<T> s) const {
    const Lanes<T> one = splat(1.0), rate = splat(rate_), k = one / mul_add(s, rate, one);
    const Lanes<T> fall = rate * k, twice = fall + fall, K = splat(weight_) * k;
    const Lanes<T> A = K * twice, B = -((A + A) * twice);
    return {K, A, B, -(B * (twice + fall))};
  }

 private:
  T weight_, rate_;
};

}  // namespace krr::molecules
