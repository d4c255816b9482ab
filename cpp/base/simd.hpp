// A vector of doubles as wide as the instruction set being compiled. Bindings must not include
// this header: they are compiled once for all instruction sets.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/double_double.hpp"

#define KRR_INLINE inline __attribute__((always_inline))
#define KRR_UNROLL _Pragma("GCC unroll 16")

namespace krr {

#if defined(__AVX512F__)
inline constexpr int kLanes = 8;
#elif defined(__AVX2__)
inline constexpr int kLanes = 4;
#else
inline constexpr int kLanes = 2;
#endif

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;
#endif

using Vec = double __attribute__((vector_size(8 * kLanes)));
/// Integer lanes, and the result of comparing two Vec.
using Bits = decltype(Vec{} < Vec{});

KRR_INLINE Vec splat(double x) { return x - Vec{}; }

KRR_INLINE Vec load(const double* p) {
  Vec v;
  std::memcpy(&v, p, sizeof v);
  return v;
}
KRR_INLINE void store(double* p, Vec v) { std::memcpy(p, &v, sizeof v); }

/// The first `count` lanes; the others read as zero and are not written.
KRR_INLINE Vec load(const double* p, int count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1u << count) - 1), p);
#elif defined(__AVX2__)
  return _mm256_maskload_pd(p, (__m256i)(Bits{0, 1, 2, 3} < count));
#else
  return count == kLanes ? load(p) : Vec{p[0], 0};
#endif
}
KRR_INLINE void store(double* p, Vec v, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_pd(p, static_cast<__mmask8>((1u << count) - 1), v);
#else
  if (count == kLanes) return store(p, v);
  for (int lane = 0; lane < count; ++lane) p[lane] = v[lane];
#endif
}

/// Stands for a whole vector, and is known at compile time.
struct AllLanes {
  constexpr operator int() const { return kLanes; }
};
KRR_INLINE Vec load(const double* p, AllLanes) { return load(p); }
KRR_INLINE void store(double* p, Vec v, AllLanes) { store(p, v); }

/// How many T a vector holds.
template <class T>
inline constexpr int kLanesOf = std::is_same_v<T, float> ? 2 * kLanes : kLanes;

/// Calls body(i, lanes) for the start of each vector below n.
template <class T = double, class Body>
KRR_INLINE void for_lanes(Index n, Body body) {
  Index i = 0;
  for (; i + kLanesOf<T> <= n; i += kLanesOf<T>) body(i, AllLanes{});
  if (i < n) body(i, static_cast<int>(n - i));
}

/// a b + c, with one rounding where kHasFma.
KRR_INLINE Vec mul_add(Vec a, Vec b, Vec c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(__FMA__) && defined(__AVX2__)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(__FMA__)
  return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}
KRR_INLINE double mul_add(double a, double b, double c) {
  return kHasFma ? std::fma(a, b, c) : a * b + c;
}

KRR_INLINE Vec sqrt(Vec x) {
  KRR_UNROLL for (int lane = 0; lane < kLanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}
KRR_INLINE double sqrt(double x) { return std::sqrt(x); }

KRR_INLINE Vec abs(Vec x) { return (Vec)((Bits)x & INT64_MAX); }
KRR_INLINE Vec max(Vec a, Vec b) { return a > b ? a : b; }
KRR_INLINE Vec min(Vec a, Vec b) { return a < b ? a : b; }
KRR_INLINE Vec select(Bits mask, Vec yes, Vec no) { return mask ? yes : no; }
KRR_INLINE double select(bool mask, double yes, double no) { return mask ? yes : no; }

/// Adds the two halves of a vector until one lane is left.
template <class S, int Count>
KRR_INLINE S fold_lanes(const void* lanes) {
  typedef S Half __attribute__((vector_size(sizeof(S) * Count / 2)));
  Half halves[2];
  std::memcpy(halves, lanes, sizeof halves);
  const Half sum = halves[0] + halves[1];
  if constexpr (Count == 4) return sum[0] + sum[1];
  if constexpr (Count > 4) return fold_lanes<S, Count / 2>(&sum);
}
KRR_INLINE double sum_lanes(Vec x) {
  if constexpr (kLanes > 2) return fold_lanes < double, kLanes<4 ? 4 : kLanes>(&x);
  return x[0] + x[1];
}

KRR_INLINE bool any(Bits mask) {
  std::int64_t bits = 0;
  KRR_UNROLL for (int lane = 0; lane < kLanes; ++lane) bits |= mask[lane];
  return bits != 0;
}

}  // namespace krr
