// Vector access to matrices, and the column operations built on it. All of it runs on one thread,
// and needs views whose columns are contiguous unless it says otherwise. Operands may be the same
// view, but must not overlap in any other way.
#pragma once

#include "base/arithmetic.hpp"
#include "base/matrix.hpp"

namespace krr {

/// Rows i, i + 1, ... of column j.
template <class T, class Count = AllLanes>
KRR_INLINE Lanes<T> load(const View<T>& a, Index i, Index j, Count count = {}) {
  const Word<T>* p = a.data + i + j * a.col_step;
  if constexpr (kIsExtended<T>) {
    return {load(p, count), load(p + a.low, count)};
  } else {
    return load(p, count);
  }
}

template <class T, class Count = AllLanes>
KRR_INLINE void store(const View<T>& a, Index i, Index j, Lanes<T> value, Count count = {}) {
  Word<T>* p = a.data + i + j * a.col_step;
  store(p, high(value), count);
  if constexpr (kIsExtended<T>) store(p + a.low, value.lo, count);
}

/// Sets every entry of `a` to value(i, j, lanes).
template <class T, class Value>
KRR_INLINE void generate(const View<T> a, Value value) {
  for (Index j = 0; j < a.cols; ++j) {
    for_lanes<T>(a.rows, [&](Index i, auto lanes) __attribute__((always_inline)) {
      store(a, i, j, value(i, j, lanes), lanes);
    });
  }
}

template <class T>
void fill(View<T> a, std::type_identity_t<T> value) {
  generate(a, [=](Index, Index, auto) { return splat(value); });
}

/// to = from^T, where both have contiguous columns.
void transpose(View<double> from, View<double> to);

/// `from` may be a transposed view, and may be float64 when `to` is Extended.
template <class S, class T>
void copy(const View<S> from, const View<T> to) {
  if (from.row_step == 1) {
    return generate(to, [=](Index i, Index j, auto lanes) { return load(from, i, j, lanes); });
  }
  if constexpr (std::is_same_v<T, float>) {
    for (Index j = 0; j < to.cols; ++j) {
      for (Index i = 0; i < to.rows; ++i) to.set(i, j, from(i, j));
    }
  } else {
    transpose(from.rounded().t(), to.rounded());
  }
  if constexpr (kIsExtended<S>) {
    transpose(from.remainder().t(), to.remainder());
  } else if constexpr (kIsExtended<T>) {
    fill(to.remainder(), 0.0);
  }
}

/// Copies the lower triangle over the upper one.
template <class T>
void mirror(const View<T> a) {
  for (Index j = 0; j < a.cols; j += kLanes) {
    const Index end = std::min(j + kLanes, a.cols);
    for (Index c = j; c < end; ++c) {
      for (Index r = c + 1; r < end; ++r) a.set(c, r, a(r, c));
    }
    if (end < a.cols) copy(a.block(end, j, a.rows, kLanes).t(), a.block(j, end, kLanes, a.cols));
  }
}

template <class T, class S>
Matrix<T> copy_as(View<S> from) {
  Matrix<T> to(from.rows, from.cols);
  copy(from, to);
  return to;
}

/// The values in the precision T: rounded if that is float64.
template <class T>
Matrix<T> narrow(View<Extended> values) {
  if constexpr (kIsExtended<T>) {
    return copy_as<T>(values);
  } else {
    return copy_as<T>(values.rounded());
  }
}

/// `count` rounded up to whole vectors.
template <class T = double>
constexpr Index whole_vectors(Index count) {
  return ceil_div(count, kLanesOf<T>) * kLanesOf<T>;
}

/// Whether the numbers are consecutive.
inline bool is_run(const Index* numbers, Index count) {
  Index gaps = 0;
  for (Index i = 0; i < count; ++i) gaps |= numbers[i] - numbers[0] - i;
  return gaps == 0;
}

/// to(i, j) = from(rows[i], j).
template <class T>
void gather_rows(const View<T> from, const Index* rows, const View<T> to) {
  if (to.rows && is_run(rows, to.rows)) return copy(from.row_range(rows[0], to.rows), to);
  for (Index j = 0; j < to.cols; ++j) {
    for (Index i = 0; i < to.rows; ++i) to.set(i, j, from(rows[i], j));
  }
}

/// Of two columns.
template <class T>
KRR_INLINE T dot(const View<T> a, const View<T> b) {
  Lanes<T> sums[4] = {};
  Index i = 0;
  constexpr int width = kLanesOf<T>;
  for (; i + 4 * width <= a.rows; i += 4 * width) {
    KRR_UNROLL for (int k = 0; k < 4; ++k) {
      accumulate(sums[k], load(a, i + k * width, 0), load(b, i + k * width, 0));
    }
  }
  for_lanes<T>(a.rows - i, [&](Index k, auto lanes) {
    accumulate(sums[0], load(a, i + k, 0, lanes), load(b, i + k, 0, lanes));
  });
  return sum_lanes((settle(sums[0]) + settle(sums[1])) + (settle(sums[2]) + settle(sums[3])));
}

/// y += factor x.
template <class T>
KRR_INLINE void add_multiple(std::type_identity_t<T> factor, const View<T> x, const View<T> y) {
  const auto f = splat(factor);
  generate(y, [=](Index i, Index j, auto lanes) {
    return mul_add(f, load(x, i, j, lanes), load(y, i, j, lanes));
  });
}

template <class T>
KRR_INLINE void scale(std::type_identity_t<T> factor, const View<T> a) {
  const auto f = splat(factor);
  generate(a, [=](Index i, Index j, auto lanes) { return f * load(a, i, j, lanes); });
}

/// Multiplies row i by factors(i).
template <class T>
void scale_rows(const View<T> factors, const View<T> a) {
  generate(a, [=](Index i, Index j, auto lanes) {
    return load(factors, i, 0, lanes) * load(a, i, j, lanes);
  });
}

/// y += factors x, row by row.
template <class T>
void add_scaled_rows(const View<T> factors, const View<T> x, const View<T> y) {
  generate(y, [=](Index r, Index i, auto lanes) {
    return mul_add(load(factors, r, 0, lanes), load(x, r, i, lanes), load(y, r, i, lanes));
  });
}

/// Multiplies column j by factors(j).
template <class T>
void scale_cols(const View<T> factors, const View<T> a) {
  for (Index j = 0; j < a.cols; ++j) scale(factors(j), a.col_range(j, 1));
}

/// The dot product of each row of `a` with the same row of `b`, as a column.
template <class T>
void row_dots(const View<T> a, const View<T> b, const View<T> out) {
  fill(out, 0.0);
  for (Index j0 = 0; j0 < a.cols; j0 += 16) {
    generate(out, [=](Index i, Index, auto lanes) {
      Lanes<T> sum{};
      for (Index j = j0; j < std::min(j0 + 16, a.cols); ++j) {
        accumulate(sum, load(a, i, j, lanes), load(b, i, j, lanes));
      }
      return settle(sum) + load(out, i, 0, lanes);
    });
  }
}

template <class T>
Matrix<T> row_dots(View<T> a, View<T> b) {
  Matrix<T> out(a.rows, 1);
  row_dots<T>(a, b, out);
  return out;
}

}  // namespace krr
