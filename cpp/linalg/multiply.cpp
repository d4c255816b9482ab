#include "linalg/multiply.hpp"

#include <cstdint>
#include <vector>

#include "base/threads.hpp"
#include "linalg/blas.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

/// Rows of `a` that stay in the second-level cache while `b` streams past.
template <class T>
constexpr Index kRowBlock = (kLanes == 8 ? 192 : 96) * kLanesOf<T> / kLanes;
constexpr Index kWhole = PTRDIFF_MAX / 2;

template <class T>
bool prefers_blas() {
  return std::is_same_v<T, double> && multiplies_by_blas();
}

template <class T, class Shape>
__attribute__((noinline)) void multiply_tile(const View<T>& c, const View<T>& a, const View<T>& b,
                                             bool keep, double sign) {
  Shape tile;
  tile.each(
      [&](auto&, int v, int j) { __builtin_prefetch(c.data + v * kLanesOf<T> + j * c.col_step); });
  tile.multiply(a, b, b.rows);
  tile.write(c, keep, sign);
}

/// At most kRowBlock rows, on one thread. Only entries with j - i <= reach are needed.
template <class T>
void multiply_block(View<T> c, Update update, View<T> a, View<T> b, Index reach) {
  const double sign = update == Update::kSubtract ? -1 : 1;
  if constexpr (std::is_same_v<T, double>) {
    if (prefers_blas<T>() && blas::multiply(c, update != Update::kAssign, sign, a, b)) return;
  }
  thread_local const Matrix<T> packed(kPanelOf<T>, kRowBlock<T> / kPanelOf<T> * kDepth<T>);
  const bool in_place = a.row_step == 1 && a.rows % kLanesOf<T> == 0 && std::abs(a.col_step) <= 128;
  const Index depth = ceil_div(a.cols, ceil_div(a.cols, kDepth<T>));
  for (Index k = 0; k < a.cols; k += depth) {
    const View<T> slab = a.col_range(k, depth);
    const auto panel = [&, buffer = View<T>(packed)](Index i) {
      return buffer.block(i % kPanelOf<T>, i / kPanelOf<T> * depth, slab.rows - i, slab.cols);
    };
    // A few columns at a time, so that reads follow memory in either orientation.
    const Index step = a.row_step == 1 ? 8 : depth;
    for (Index j = 0; !in_place && j < slab.cols; j += step) {
      for (Index i = 0; i < a.rows; i += kPanelOf<T>) {
        copy(slab.block(i, j, kPanelOf<T>, step), panel(i).col_range(j, step));
      }
    }
    const bool keep = k > 0 || update != Update::kAssign;
    for_col_tiles(c.cols, [&](auto width, Index j) {
      const Index first = std::max<Index>(j - reach, 0) / kPanelOf<T> * kPanelOf<T>;
      const View<T> right = b.block(k, j, depth, width);
      for_row_tiles<T, width>(first, c.rows, [&](auto shape, Index i) {
        multiply_tile<T, typename decltype(shape)::type>(
            c.block(i, j, kPanelOf<T>, width), in_place ? slab.row_range(i, kPanelOf<T>) : panel(i),
            right, keep, sign);
      });
    });
  }
}

template <class T>
void multiply_blocks(View<T> c, Update update, View<T> a, View<T> b, bool lower) {
  if (c.rows == 0 || c.cols == 0) return;
  if (a.cols == 0) return update == Update::kAssign ? fill(c, 0.0) : void();
  const Index reach = lower ? c.cols - c.rows : kWhole;
  const double work = 1.0 * std::max<Index>(c.rows, 8) * c.cols * a.cols * (kIsExtended<T> ? 6 : 1);
  // Below about two microseconds of work, handing it out takes longer than doing it.
  if (work < 3e5 && c.rows <= kRowBlock<T>) return multiply_block(c, update, a, b, reach);
  // Wide blocks repay the packing of `a`; narrower ones keep every thread busy. A BLAS may round
  // differently for another shape, so its blocks must not depend on the number of threads.
  const Index row_blocks = ceil_div(c.rows, kRowBlock<T>);
  const Index pieces = prefers_blas<T>() ? 16 : team_size() == 1 ? 1 : 4 * team_size();
  const Index width = std::min<Index>(ceil_div(c.cols, 48 * ceil_div(pieces, row_blocks)), 40) * 48;
  std::vector<std::pair<Index, Index>> blocks;
  for (Index j = 0; j < c.cols; j += width) {
    for (Index i = (row_blocks - 1) * kRowBlock<T>; i >= 0; i -= kRowBlock<T>) {
      if (j < i + kRowBlock<T> + reach) blocks.emplace_back(i, j);
    }
  }
  parallel_for(std::ssize(blocks), [&](Index item) {
    const auto [i, j] = blocks[item];
    const Index cols = std::min(width, i + kRowBlock<T> + reach - j);
    multiply_block(c.block(i, j, kRowBlock<T>, cols), update, a.row_range(i, kRowBlock<T>),
                   b.col_range(j, cols), reach + i - j);
  });
}

}  // namespace

/// Without AVX2 the platform's BLAS knows the processor better than the register tile does.
bool multiplies_by_blas() { return kLanes == 2 || team_wants_blas(); }

template <class T>
void multiply(View<T> c, Update update, View<T> a, View<T> b) {
  multiply_blocks(c, update, a, b, false);
}

template <class T>
void multiply_lower(View<T> c, Update update, View<T> a, View<T> b) {
  multiply_blocks(c, update, a, b, true);
}

#define INSTANTIATE(T)                                       \
  template void multiply(View<T>, Update, View<T>, View<T>); \
  template void multiply_lower(View<T>, Update, View<T>, View<T>);
INSTANTIATE(float)
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
