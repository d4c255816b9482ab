// Double-double arithmetic on scalars and vectors, under the names that double and Vec have, so
// that one template serves both precisions. Sums are accurate relative to their operands, not to
// their result, which is all that a backward-stable algorithm asks.
#pragma once

#include "base/single.hpp"

namespace krr {

/// The vector whose lanes are T.
template <class T>
using Lanes = std::conditional_t<kIsExtended<T>, Twofold<Vec>, decltype(splat(high(T{})))>;

/// a + b exactly (Knuth).
template <class S>
KRR_INLINE Twofold<S> two_sum(S a, S b) {
  const S sum = a + b, part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

/// a + b exactly, for |a| >= |b| (Dekker).
template <class S>
KRR_INLINE Twofold<S> ordered_sum(S a, S b) {
  const S sum = a + b;
  return {sum, b - (sum - a)};
}

/// a b exactly.
template <class S>
KRR_INLINE Twofold<S> two_product(S a, S b) {
  const S product = a * b;
  if constexpr (kHasFma) {
    return {product, mul_add(a, b, -product)};
  } else {
    const S sa = a * 134217729.0, sb = b * 134217729.0;  // 2^27 + 1 splits into 26-bit halves
    const S ah = sa - (sa - a), al = a - ah, bh = sb - (sb - b), bl = b - bh;
    return {product, ((ah * bh - product) + ah * bl + al * bh) + al * bl};
  }
}

/// sum += a b. A Twofold sum is left unnormalised: call settle() after a run of these.
template <class S>
KRR_INLINE void accumulate(S& sum, S a, S b) {
  sum = mul_add(a, b, sum);
}
template <class S>
KRR_INLINE void accumulate(Twofold<S>& sum, Twofold<S> a, Twofold<S> b) {
  // two_sum, with the product's own rounding error folded into its second term.
  const auto product = two_product(a.hi, b.hi);
  const S total = sum.hi + product.hi, part = total - sum.hi;
  const S rest = kHasFma ? mul_add(a.hi, b.hi, -part) : (product.hi - part) + product.lo;
  const S error = (sum.hi - (total - part)) + mul_add(a.hi, b.lo, mul_add(a.lo, b.hi, rest));
  sum = {total, sum.lo + error};
}
template <class S>
KRR_INLINE S settle(S x) {
  return x;
}
template <class S>
KRR_INLINE Twofold<S> settle(Twofold<S> x) {
  return two_sum(x.hi, x.lo);
}

template <class S>
KRR_INLINE Twofold<S> operator-(Twofold<S> a) {
  return {-a.hi, -a.lo};
}
template <class S>
KRR_INLINE Twofold<S> operator+(Twofold<S> a, Twofold<S> b) {
  const auto sum = two_sum(a.hi, b.hi);
  return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}
template <class S>
KRR_INLINE Twofold<S> operator-(Twofold<S> a, Twofold<S> b) {
  return a + -b;
}
template <class S>
KRR_INLINE Twofold<S> operator*(Twofold<S> a, Twofold<S> b) {
  const auto product = two_product(a.hi, b.hi);
  return ordered_sum(product.hi, mul_add(a.hi, b.lo, mul_add(a.lo, b.hi, product.lo)));
}
template <class S>
KRR_INLINE Twofold<S> mul_add(Twofold<S> a, Twofold<S> b, Twofold<S> c) {
  accumulate(c, a, b);
  return ordered_sum(c.hi, c.lo);
}
template <class S>
KRR_INLINE Twofold<S> operator/(Twofold<S> a, Twofold<S> b) {
  const S first = a.hi / b.hi;
  return ordered_sum(first, mul_add(Twofold<S>(-first), b, a).hi / b.hi);
}
template <class S>
KRR_INLINE Twofold<S> sqrt(Twofold<S> a) {
  const S root = sqrt(a.hi);
  const S step = (a - two_product(root, root)).hi / (root + root);
  return ordered_sum(root, select(root > 0, step, S{}));
}
template <class S>
KRR_INLINE Twofold<S>& operator+=(Twofold<S>& a, Twofold<S> b) {
  return a = a + b;
}

KRR_INLINE Twofold<Vec> splat(Extended x) { return {splat(x.hi), splat(x.lo)}; }
KRR_INLINE Twofold<Vec> select(Bits mask, Twofold<Vec> yes, Twofold<Vec> no) {
  return {select(mask, yes.hi, no.hi), select(mask, yes.lo, no.lo)};
}
KRR_INLINE Twofold<Vec> abs(Twofold<Vec> x) {
  const Bits sign = (Bits)x.hi & INT64_MIN;
  return {(Vec)((Bits)x.hi ^ sign), (Vec)((Bits)x.lo ^ sign)};
}
KRR_INLINE Extended sum_lanes(Twofold<Vec> x) {
  Extended sum;
  for (int lane = 0; lane < kLanes; ++lane) sum += Extended(x.hi[lane], x.lo[lane]);
  return sum;
}

/// a - b for float64 inputs, in the precision T.
template <class T>
KRR_INLINE Lanes<T> difference(Vec a, Vec b) {
  if constexpr (kIsExtended<T>) {
    return two_sum(a, -b);
  } else {
    return a - b;
  }
}

}  // namespace krr
