// The register tile under every O(n^3) or O(n^2 d) loop: products, triangular solves and distances,
// in either precision.
#pragma once

#include "base/lanes.hpp"

namespace krr {

/// The largest tile whose sums stay in registers, in vectors by columns.
template <class T>
inline constexpr int kTileVectors = kIsExtended<T> ? 1 : (kLanes == 2 ? 2 : 3);
inline constexpr int kTileCols = kLanes == 8 ? 8 : 4;

/// Rows of a packed panel. It divides 24, and kTileCols divides it.
inline constexpr Index kPanel = kTileVectors<double> * kLanes;
/// A panel of float is as many bytes high.
template <class T>
inline constexpr Index kPanelOf = kPanel * kLanesOf<T> / kLanes;

/// Terms summed before a tile goes back to memory. Unnormalised low parts lose accuracy as they
/// grow, so Extended settles sooner.
template <class T>
inline constexpr Index kDepth = kIsExtended<T> ? 96 : 256;

template <class T, int Vectors, int Cols>
struct Tile {
  Lanes<T> sums[Cols][Vectors];

  template <class Visit>
  KRR_INLINE void each(Visit visit) {
    KRR_UNROLL for (int c = 0; c < Cols; ++c) {
      KRR_UNROLL for (int v = 0; v < Vectors; ++v) visit(sums[c][v], v, c);
    }
  }

  /// Sums term(sum, a(i, k), b(k, j), k) over k. Whole vectors of `a` must be readable.
  template <class S, class Term>
  KRR_INLINE void run(const View<S> a, const View<S> b, Index depth, Term term) {
    each([](auto& sum, int, int) { sum = Lanes<T>{}; });
    const Index ahead = Cols * b.col_step;
    for (Index k = 0; k < depth; ++k) {
      Lanes<S> left[Vectors];
      KRR_UNROLL for (int v = 0; v < Vectors; ++v) left[v] = load(a, v * kLanesOf<T>, k);
      __builtin_prefetch(b.at(k, 0) + ahead, 0, 2);
      KRR_UNROLL for (int c = 0; c < Cols; ++c) {
        const Lanes<S> right = splat(b(k, c));
        KRR_UNROLL for (int v = 0; v < Vectors; ++v) term(sums[c][v], left[v], right, k);
      }
    }
    each([](auto& sum, int, int) { sum = settle(sum); });
  }

  KRR_INLINE void multiply(const View<T> a, const View<T> b, Index depth) {
    run(a, b, depth, [](auto& sum, auto x, auto y, Index) { accumulate(sum, x, y); });
  }

  /// out = sign * sums, plus what `out` held if `keep`. Rows past out.rows are left alone.
  KRR_INLINE void write(const View<T> out, bool keep, double sign) {
    const int last =
        static_cast<int>(std::min<Index>(out.rows - (Vectors - 1) * kLanesOf<T>, kLanesOf<T>));
    each([&](auto& sum, int v, int c) __attribute__((always_inline)) {
      const auto put = [&](auto lanes) __attribute__((always_inline)) {
        const Lanes<T> before = keep ? load(out, v * kLanesOf<T>, c, lanes) : Lanes<T>{};
        store(out, v * kLanesOf<T>, c, mul_add(splat(T(sign)), sum, before), lanes);
      };
      v + 1 < Vectors ? put(AllLanes{}) : put(last);
    });
  }
};

/// Calls body(Tile, i) down `rows` rows. No tile crosses a multiple of kPanelOf<T>.
template <class T, int Cols, class Body>
KRR_INLINE void for_row_tiles(Index first, Index rows, Body body) {
  constexpr int full = kTileVectors<T>;
  Index i = first;
  for (; rows - i > (full - 1) * kLanesOf<T>; i += full * kLanesOf<T>) {
    body(std::type_identity<Tile<T, full, Cols>>{}, i);
  }
  if constexpr (full > 2) {
    if (rows - i > kLanesOf<T>) return body(std::type_identity<Tile<T, 2, Cols>>{}, i);
  }
  if constexpr (full > 1) {
    if (rows > i) body(std::type_identity<Tile<T, 1, Cols>>{}, i);
  }
}

/// Calls body(width, j) across `cols` columns, with widths that are compile-time powers of two.
template <int Width = kTileCols, class Body>
KRR_INLINE void for_col_tiles(Index cols, Body body, Index j = 0) {
  for (; j + Width <= cols; j += Width) body(std::integral_constant<int, Width>{}, j);
  if constexpr (Width > 1) for_col_tiles<Width / 2>(cols, body, j);
}

}  // namespace krr
