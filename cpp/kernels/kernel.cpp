#include "kernels/kernel.hpp"

#include <stdexcept>

#include "base/lanes.hpp"
#include "kernels/exp.hpp"

namespace krr {
namespace {

/// The factor that makes a distance, divided by sigma or its square, the argument u of formula().
constexpr double argument_factor(Kernel kernel) {
  if (kernel == Kernel::kGaussian) return 0.5;
  return kernel == Kernel::kMatern32 ? 3 : kernel == Kernel::kMatern52 ? 5 : 1;
}

/// The kernel, or a derivative of it with respect to u.
template <Kernel K, int Order, class V>
KRR_INLINE V formula(V u, V third) {
  const V one = splat(1.0), half = splat(0.5), quarter = splat(0.25);
  if constexpr (K == Kernel::kGaussian || K == Kernel::kLaplacian) {
    return Order == 1 ? -exp_minus(u) : exp_minus(u);
  } else if constexpr (K == Kernel::kCauchy) {
    const V q = one / (one + u);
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
      if (Order == 2) return quarter * third * e;
      return Order == 0 ? mul_add(u, third, one + r) * e : -(half * third) * (one + r) * e;
    }
  }
}

/// out = exp(-rate distances), four vectors at a time. Gives how many rows that has covered.
KRR_INLINE Index map_exponentials(Vec rate, const View<double> distances, const View<double> out) {
  const Index rows = out.rows - out.rows % (4 * kLanes);
  for (Index j = 0; j < out.cols; ++j) {
    for (Index i = 0; i < rows; i += 4 * kLanes) {
      Vec x[4];
      KRR_UNROLL for (int v = 0; v < 4; ++v) x[v] = load(distances, i + v * kLanes, j) * rate;
      exp_minus(x);
      KRR_UNROLL for (int v = 0; v < 4; ++v) store(out, i + v * kLanes, j, x[v]);
    }
  }
  return rows;
}

template <Kernel K, int Order, class T>
__attribute__((flatten)) void map(double sigma, View<T> distances, View<T> out) {
  const T length = sigma;
  const auto rate = splat(T(argument_factor(K)) / (uses_l1(K) ? length : length * length));
  const auto third = splat(T(1.0) / T(3.0));
  if constexpr ((K == Kernel::kGaussian || K == Kernel::kLaplacian) && !Order && !kIsExtended<T>) {
    const Index done = map_exponentials(rate, distances, out);
    distances = distances.row_range(done, out.rows);
    out = out.row_range(done, out.rows);
  }
  generate(out, [=](Index i, Index j, auto lanes) {
    Lanes<T> u = load(distances, i, j, lanes) * rate;
    if constexpr (K != Kernel::kGaussian && K != Kernel::kLaplacian) {
      u = select(high(u) < 1e200, u, Lanes<T>(splat(1e200)));  // Overflow must give 0, not NaN.
    }
    Lanes<T> value = formula<K, Order>(u, third);
    for (int k = 0; k < Order; ++k) value = value * rate;
    return value;
  });
}

template <Kernel K, class T>
void map(double sigma, View<T> distances, View<T> out, int order) {
  (order == 0 ? map<K, 0, T> : order == 1 ? map<K, 1, T> : map<K, 2, T>)(sigma, distances, out);
}

}  // namespace

Kernel kernel_named(const std::string& name) {
  const char* names[] = {"gaussian", "laplacian", "exponential", "matern32", "matern52", "cauchy"};
  const auto found = std::find(std::begin(names), std::end(names), name);
  if (found == std::end(names)) throw std::invalid_argument("unknown kernel: " + name);
  return static_cast<Kernel>(found - names);
}

template <class T>
void evaluate(Kernel kernel, double sigma, View<T> distances, View<T> out, int order) {
  using enum Kernel;
  switch (kernel) {
    case kGaussian:
      return map<kGaussian>(sigma, distances, out, order);
    case kLaplacian:
      return map<kLaplacian>(sigma, distances, out, order);
    case kExponential:
      return map<kExponential>(sigma, distances, out, order);
    case kMatern32:
      return map<kMatern32>(sigma, distances, out, order);
    case kMatern52:
      return map<kMatern52>(sigma, distances, out, order);
    case kCauchy:
      return map<kCauchy>(sigma, distances, out, order);
  }
}

template void evaluate(Kernel, double, View<double>, View<double>, int);
template void evaluate(Kernel, double, View<Extended>, View<Extended>, int);

}  // namespace krr
