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

constexpr bool is_exponential_of_u(Kernel kernel) {
  return kernel == Kernel::kGaussian || kernel == Kernel::kLaplacian;
}

/// The kernel, or a derivative of it with respect to u. e is exp(-r), and r is u or its root.
template <Kernel K, int Order, class V>
KRR_INLINE V formula(V u, V r, V e, V third) {
  const V one = splat(1.0), half = splat(0.5), quarter = splat(0.25);
  const auto regular = [&](V value) { return select(high(r) > 0, value, V{}); };
  if constexpr (is_exponential_of_u(K)) {
    return Order == 1 ? -e : e;
  } else if constexpr (K == Kernel::kCauchy) {
    const V q = one / (one + u);
    return Order == 0 ? q : Order == 1 ? -(q * q) : (q + q) * (q * q);
  } else if constexpr (K == Kernel::kExponential) {
    if (Order == 2) return regular(quarter * (one + r) * e / (u * r));
    return Order == 0 ? e : regular(-(half * e) / r);
  } else if constexpr (K == Kernel::kMatern32) {
    return Order == 0 ? (one + r) * e : Order == 1 ? -(half * e) : regular(quarter * e / r);
  } else {
    if (Order == 2) return quarter * third * e;
    return Order == 0 ? mul_add(u, third, one + r) * e : -(half * third) * (one + r) * e;
  }
}

/// From distances to the kernel or a derivative by them, in place.
template <Kernel K, int Order, class V, int N>
KRR_INLINE void convert(V (&x)[N], V rate, V third) {
  V r[N], e[N];
  KRR_UNROLL for (int v = 0; v < N; ++v) {
    r[v] = x[v] = x[v] * rate;
    if constexpr (!is_exponential_of_u(K)) {
      x[v] = select(high(x[v]) < 1e200, x[v], V(splat(1e200)));  // Overflow must give 0, not NaN.
      if constexpr (K != Kernel::kCauchy) r[v] = sqrt(x[v]);
    }
    e[v] = r[v];
  }
  if constexpr (K != Kernel::kCauchy && N > 1) exp_minus(e);
  if constexpr (K != Kernel::kCauchy && N == 1) e[0] = exp_minus(e[0]);
  KRR_UNROLL for (int v = 0; v < N; ++v) {
    x[v] = formula<K, Order>(x[v], r[v], e[v], third);
    for (int k = 0; k < Order; ++k) x[v] = x[v] * rate;
  }
}

template <Kernel K, int Order, class T>
__attribute__((flatten)) void map(double sigma, View<T> distances, View<T> out) {
  const T length = sigma;
  const auto rate = splat(T(argument_factor(K)) / (uses_l1(K) ? length : length * length));
  const auto third = splat(T(1.0) / T(3.0));
  if constexpr (!kIsExtended<T>) {
    const Index rows = out.rows - out.rows % (4 * kLanes);
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = 0; i < rows; i += 4 * kLanes) {
        Vec x[4];
        KRR_UNROLL for (int v = 0; v < 4; ++v) x[v] = load(distances, i + v * kLanes, j);
        convert<K, Order>(x, rate, third);
        KRR_UNROLL for (int v = 0; v < 4; ++v) store(out, i + v * kLanes, j, x[v]);
      }
    }
    distances = distances.row_range(rows, out.rows);
    out = out.row_range(rows, out.rows);
  }
  generate(out, [=](Index i, Index j, auto lanes) {
    Lanes<T> x[] = {load(distances, i, j, lanes)};
    convert<K, Order>(x, rate, third);
    return x[0];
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
