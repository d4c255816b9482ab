// exp(-x) for x >= 0 on vectors, in both precisions.
#pragma once

#include <array>

#include "base/arithmetic.hpp"

namespace krr {

/// Beyond this, exp(-x) < 1e-299 is returned as an exact zero and never as a subnormal.
inline constexpr double kExpCutoff = 690;
/// Adding this rounds to an integer, which then sits in the low bits.
inline constexpr double kRound = 0x1.8p52;
/// ln 2 in three parts. The first has 32 bits, so its products with our integers are exact.
inline constexpr double kLn2[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33, 0x1.cc01f97b57a08p-87};

/// 2^k for the integer k in the low bits of each lane.
KRR_INLINE Vec power_of_two(Bits k) {
  using Unsigned = std::uint64_t __attribute__((vector_size(8 * kLanes)));
  return (Vec)(((Unsigned)k + 1023) << 52);
}

/// In place. One polynomial is a chain of some seventy cycles, which is longer than processors look
/// ahead, so several vectors take their steps in turn.
template <int N>
KRR_INLINE void exp_minus(Vec (&x)[N]) {
  // A Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2.
  constexpr double fit[] = {0x1.af38a9b0ec855p-26,
                            0x1.289185613a3d6p-22,
                            0x1.71de0dae63bb3p-19,
                            0x1.a019b90d2ae7ap-16,
                            0x1.a01a01a7c41d5p-13,
                            0x1.6c16c1788bd90p-10,
                            0x1.11111111109b3p-7,
                            0x1.5555555553d63p-5,
                            0x1.5555555555556p-3,
                            0x1.0000000000001p-1,
                            1.0,
                            1.0};
  Vec r[N], sum[N];
  KRR_UNROLL for (int v = 0; v < N; ++v) {
    // From the cutoff on, the power of two is zero. NaN becomes the cutoff.
    const Vec held = min(x[v], splat(kExpCutoff));
    const Vec shifted = mul_add(held, splat(-1 / (kLn2[0] + kLn2[1])), splat(kRound));
    const Vec k = shifted - kRound;
    r[v] = mul_add(k, splat(-kLn2[1]), mul_add(k, splat(-kLn2[0]), -held));
    x[v] = select(held < kExpCutoff, power_of_two((Bits)shifted), Vec{});
    sum[v] = splat(fit[0]);
  }
  KRR_UNROLL for (int i = 1; i < 12; ++i) {
    KRR_UNROLL for (int v = 0; v < N; ++v) sum[v] = mul_add(sum[v], r[v], splat(fit[i]));
  }
  KRR_UNROLL for (int v = 0; v < N; ++v) x[v] *= sum[v];
}

KRR_INLINE Vec exp_minus(Vec x) {
  Vec one[] = {x};
  exp_minus(one);
  return one[0];
}

struct ExpTables {
  static constexpr int kBits = 8, kSize = 1 << kBits;
  std::array<Extended, kSize> powers;  ///< 2^(i / kSize)
  std::array<Extended, 30> inverse_factorials;

  ExpTables() {
    inverse_factorials[0] = 1.0;
    for (int n = 1; n < 30; ++n) inverse_factorials[n] = inverse_factorials[n - 1] / Extended(n);
    const Extended ln2 = two_sum(kLn2[0], kLn2[1]) + Extended(kLn2[2]);
    for (int i = 0; i < kSize; ++i) {
      const Extended x = ln2 * Extended(1.0 * i / kSize);
      for (int n = 29; n >= 0; --n) powers[i] = mul_add(powers[i], x, inverse_factorials[n]);
    }
  }
};
inline const ExpTables kExpTables;

KRR_INLINE Twofold<Vec> exp_minus(Twofold<Vec> x) {
  constexpr double size = ExpTables::kSize;
  const Vec shifted = mul_add(x.hi, splat(-size / (kLn2[0] + kLn2[1])), splat(kRound));
  const Vec k = (shifted - kRound) * (-1 / size);
  Twofold<Vec> r = two_sum(mul_add(k, splat(kLn2[0]), -x.hi), -x.lo);
  r += two_product(k, splat(kLn2[1]));
  r.lo = mul_add(k, splat(kLn2[2]), r.lo);

  // |r| < 1.4e-3, so terms from r^5 on need only float64, and r^10 is negligible.
  const auto& inverse = kExpTables.inverse_factorials;
  Vec tail = splat(inverse[9].hi);
  KRR_UNROLL for (int n = 8; n >= 5; --n) tail = mul_add(tail, r.hi, splat(inverse[n].hi));
  Twofold<Vec> sum = tail;
  KRR_UNROLL for (int n = 4; n >= 0; --n) {
    const Twofold<Vec> term = two_product(sum.hi, r.hi);
    const Vec rest = mul_add(sum.hi, r.lo, mul_add(sum.lo, r.hi, term.lo));
    sum = ordered_sum(splat(inverse[n].hi), term.hi);
    sum.lo += n > 2 ? rest + inverse[n].lo : rest;
  }

  double highs[kLanes], lows[kLanes];
  KRR_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    const Extended entry = kExpTables.powers[((Bits)shifted)[lane] & (ExpTables::kSize - 1)];
    highs[lane] = entry.hi;
    lows[lane] = entry.lo;
  }
  const Twofold<Vec> value = sum * Twofold<Vec>(load(highs), load(lows));
  const Vec factor = power_of_two((Bits)shifted >> ExpTables::kBits);
  return select(x.hi < kExpCutoff, Twofold<Vec>(value.hi * factor, value.lo * factor), {});
}

}  // namespace krr
