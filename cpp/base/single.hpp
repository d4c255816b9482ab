// Vectors of float, with the few operations that products and Cholesky factors need.
#pragma once

#include <concepts>

#include "base/simd.hpp"

namespace krr {

using Singles = float __attribute__((vector_size(sizeof(Vec))));

/// A template, so that an integer still becomes a double.
KRR_INLINE Singles splat(std::same_as<float> auto x) { return x - Singles{}; }
KRR_INLINE float sum_lanes(Singles x) { return fold_lanes<float, kLanesOf<float>>(&x); }

KRR_INLINE Singles load(const float* p, AllLanes) {
  Singles v;
  std::memcpy(&v, p, sizeof v);
  return v;
}
KRR_INLINE void store(float* p, Singles v, AllLanes) { std::memcpy(p, &v, sizeof v); }

KRR_INLINE Singles load(const float* p, int count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1u << count) - 1), p);
#else
  if (count == kLanesOf<float>) return load(p, AllLanes{});
  Singles v{};
  for (int lane = 0; lane < count; ++lane) v[lane] = p[lane];
  return v;
#endif
}
KRR_INLINE void store(float* p, Singles v, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(p, static_cast<__mmask16>((1u << count) - 1), v);
#else
  if (count == kLanesOf<float>) return store(p, v, AllLanes{});
  for (int lane = 0; lane < count; ++lane) p[lane] = v[lane];
#endif
}

KRR_INLINE Singles mul_add(Singles a, Singles b, Singles c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__FMA__) && defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

}  // namespace krr
