#include "linalg/streams.hpp"

#include "base/threads.hpp"
#include "linalg/multiply.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

/// Columns that are read side by side. Double-double takes twice the registers.
template <class T>
constexpr int kAbreast = kIsExtended<T> ? 4 : 8;

/// The side of a corner of a triangular solve, and the rows that one thread takes below it.
constexpr Index kCorner = 128, kStretch = 2048;

template <class T>
void solve_corner(View<T> l, View<T> x, bool transposed) {
  const Index n = l.rows;
  for (Index r = 0; r < x.cols; ++r) {
    for (Index k = 0; k < n; ++k) {
      const Index j = transposed ? n - 1 - k : k;
      const View<T> below = l.block(j + 1, j, n, 1), rest = x.block(j + 1, r, n, 1);
      x.set(j, r, (transposed ? x(j, r) - dot(below, rest) : x(j, r)) / l(j, j));
      if (!transposed) add_multiple<T>(-x(j, r), below, rest);
    }
  }
}

}  // namespace

template <class T>
void add_combinations(const View<T> a, const View<T> w, const View<T> out) {
  if (out.cols > kFewVectors) return multiply(out, Update::kAdd, a, w);
  for_col_tiles<kAbreast<T>>(a.cols, [=](auto width, Index j) {
    constexpr int cols = decltype(width)::value;
    for (Index r = 0; r < out.cols; ++r) {
      Lanes<T> factors[cols];
      KRR_UNROLL for (int c = 0; c < cols; ++c) factors[c] = splat(w(j + c, r));
      for_lanes<T>(a.rows, [&](Index i, auto lanes) __attribute__((always_inline)) {
        Lanes<T> sum = load(out, i, r, lanes);
        KRR_UNROLL for (int c = 0; c < cols; ++c) {
          accumulate(sum, load(a, i, j + c, lanes), factors[c]);
        }
        store(out, i, r, settle(sum), lanes);
      });
    }
  });
}

template <class T>
void add_overlaps(const View<T> a, const View<T> x, const View<T> out) {
  if (out.cols > kFewVectors) return multiply(out, Update::kAdd, a.t(), x);
  for_col_tiles<kAbreast<T>>(a.cols, [=](auto width, Index j) {
    constexpr int cols = decltype(width)::value;
    for (Index r = 0; r < out.cols; ++r) {
      Lanes<T> sums[cols] = {};
      for_lanes<T>(a.rows, [&](Index i, auto lanes) __attribute__((always_inline)) {
        const Lanes<T> value = load(x, i, r, lanes);
        KRR_UNROLL for (int c = 0; c < cols; ++c) {
          accumulate(sums[c], load(a, i, j + c, lanes), value);
        }
      });
      KRR_UNROLL for (int c = 0; c < cols; ++c) {
        out.set(j + c, r, out(j + c, r) + sum_lanes(settle(sums[c])));
      }
    }
  });
}

template <class T>
Matrix<T> overlaps(const View<T> a, const View<T> x) {
  auto sums = Matrix<T>::zeros(a.cols, x.cols);
  parallel_chunks(a.cols, x.cols > kFewVectors ? kCorner : 8, [&](Index j, Index count) {
    for (Index i = 0; i < a.rows; i += 2 * kStretch) {
      add_overlaps<T>(a.block(i, j, 2 * kStretch, count), x.row_range(i, 2 * kStretch),
                      sums.row_range(j, count));
    }
  });
  return sums;
}

template <class T>
void solve_columns(const View<T> l, const View<T> x) {
  const Index n = l.rows;
  for (Index k = 0; k < n; k += kCorner) {
    const View<T> known = x.row_range(k, kCorner);
    const Index end = k + known.rows;
    solve_corner(l.block(k, k, kCorner, kCorner), known, false);
    const Matrix<T> negated = copy_as<T>(known);
    scale<T>(-1, negated);
    parallel_chunks(n - end, kStretch / 2, [&](Index i, Index count) {
      add_combinations<T>(l.block(end + i, k, count, known.rows), negated,
                          x.row_range(end + i, count));
    });
  }
  for (Index k = (n - 1) / kCorner * kCorner; k >= 0; k -= kCorner) {
    const View<T> unknown = x.row_range(k, kCorner);
    const Index end = k + unknown.rows;
    add_multiple<T>(-1, overlaps(l.block(end, k, n, unknown.rows), x.row_range(end, n)), unknown);
    solve_corner(l.block(k, k, kCorner, kCorner), unknown, true);
  }
}

#define INSTANTIATE(T)                                       \
  template void add_combinations(View<T>, View<T>, View<T>); \
  template void add_overlaps(View<T>, View<T>, View<T>);     \
  template Matrix<T> overlaps(View<T>, View<T>);
INSTANTIATE(double)
INSTANTIATE(Extended)
template void solve_columns(View<float>, View<float>);

}  // namespace krr
