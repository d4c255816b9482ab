#include "linalg/cholesky.hpp"

#include "base/threads.hpp"
#include "linalg/fixed_point.hpp"
#include "linalg/multiply.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

/// Columns j ... j + Cols of the forward solve, for one tile of rows.
template <class T, int Cols, class Shape>
__attribute__((noinline)) void solve_tile(const View<T>& l, const View<T>& x, Index j,
                                          const T* reciprocal) {
  Shape tile;
  tile.multiply(x, l.row_range(j, Cols).t(), j);
  tile.each([&](auto& sum, int v, int c) __attribute__((always_inline)) {
    sum = sum - load(x, v * kLanesOf<T>, j + c);
    KRR_UNROLL for (int k = 0; k < Cols; ++k) {
      if (k < c) accumulate(sum, tile.sums[k][v], splat(l(j + c, j + k)));
    }
    sum = settle(sum) * splat(-reciprocal[c]);
    store(x, v * kLanesOf<T>, j + c, sum);
  });
}

/// For an x of whole vectors with a short column step.
template <class T>
void solve_compact(const View<T> l, const View<T> x) {
  const Index n = l.rows;
  if (n > kDepth<T>) {
    const Index half = ceil_div(n, 48) * 24;
    solve_compact(l.block(0, 0, half, half), x.col_range(0, half));
    multiply(x.col_range(half, n), Update::kSubtract, x.col_range(0, half),
             l.block(half, 0, n, half).t());
    return solve_compact(l.block(half, half, n, n), x.col_range(half, n));
  }
  for_col_tiles(n, [&](auto width, Index j) {
    constexpr int cols = decltype(width)::value;
    T reciprocal[cols];
    for (int c = 0; c < cols; ++c) reciprocal[c] = T(1.0) / l(j + c, j + c);
    for_row_tiles<T, cols>(0, x.rows, [&](auto shape, Index i) {
      solve_tile<T, cols, typename decltype(shape)::type>(l, x.row_range(i, kPanelOf<T>), j,
                                                          reciprocal);
    });
  });
}

/// More rows at once repay reading a large factor from memory.
Index rows_per_solve(Index n) { return n > 600 ? 96 : 48; }

/// Rows of L^-T, padded to whole vectors. The zeros left of column `first` are left out.
template <class T>
Matrix<T> inverse_rows(View<T> l, Index first, Index count) {
  auto rows = Matrix<T>::zeros(whole_vectors(count), l.rows - first);
  for (Index k = 0; k < count; ++k) rows.set(k, k, 1.0);
  solve_compact<T>(l.block(first, first, l.rows, l.rows), rows);
  return rows;
}

template <class T>
bool cholesky_unblocked(const View<T> a) {
  for (Index j = 0; j < a.cols; ++j) {
    const View<T> column = a.block(j, j, a.rows, 1);
    generate(column, [=](Index i, Index, auto lanes) {
      Lanes<T> sum{};
      for (Index k = 0; k < j; ++k) accumulate(sum, load(a, j + i, k, lanes), splat(a(j, k)));
      return load(column, i, 0, lanes) - settle(sum);
    });
    const T pivot = column(0);
    if (!(high(pivot) > 0)) return false;
    const T root = sqrt(pivot);
    scale(T(1.0) / root, column);
    column.set(0, 0, root);
  }
  return true;
}

/// shortcut(c, corner, panel) may update the rest of the matrix by a panel, and says whether it
/// has.
template <class T, class Shortcut>
bool cholesky_blocked(View<T> a, Shortcut shortcut) {
  const Index n = a.rows;
  if (n <= 24) return cholesky_unblocked(a);
  // From timings: a wider block makes the update quicker, and the serial corner longer.
  const Index block = n <= 128 ? 24 : n <= 480 ? 48 : n <= 1500 ? 96 : 240;
  bool positive = cholesky(a.block(0, 0, block, block));
  for (Index k = block; positive && k < n; k += block) {
    const View<T> panel = a.block(k, k - block, n, block), top = panel.row_range(0, block);
    const View<T> factored = a.block(k - block, k - block, block, block);
    solve_forward(factored, panel);
    const auto next_corner = [&] {
      const View<T> corner = a.block(k, k, block, block);
      multiply_lower(corner, Update::kSubtract, top, top.t());
      positive = cholesky(corner);
    };
    const auto rest = [&] {
      const View<T> c = a.block(k + block, k, n, n);
      if (shortcut(c, factored, panel)) return;
      multiply_lower(c, Update::kSubtract, panel.row_range(block, n), panel.t());
    };
    k + block < n ? look_ahead(next_corner, rest) : next_corner();
  }
  return positive;
}

}  // namespace

template <class T>
void solve_forward(View<T> l, View<T> x) {
  parallel_chunks(x.rows, rows_per_solve(l.rows), [&](Index i, Index count) {
    const Matrix<T> compact(whole_vectors<T>(count), x.cols);
    fill(compact.row_range(count, kLanesOf<T>), 0.0);
    copy(x.row_range(i, count), compact.row_range(0, count));
    solve_compact<T>(l, compact);
    copy(compact.row_range(0, count), x.row_range(i, count));
  });
}

template <class T>
void solve_backward(View<T> l, View<T> x) {
  // With its rows and columns in reverse order, L^T is lower triangular.
  const Index n = l.rows;
  if (n == 0) return;
  solve_forward<T>({l.at(n - 1, n - 1), n, n, -l.row_step, l.low, -l.col_step},
                   {x.at(0, n - 1), x.rows, n, -x.col_step, x.low});
}

template <class T>
bool cholesky(View<T> a) {
  return cholesky_blocked(a, [](auto...) { return false; });
}

bool rough_cholesky(View<float> a, double least) {
  return cholesky_blocked(a, [=](View<float> c, View<float> corner, View<float> panel) {
    return panel.cols % 48 == 0 && subtract_in_fixed_point(c, corner, panel, least);
  });
}

template <class T>
bool cholesky_shifted(View<T> a, double shift) {
  for (Index i = 0; i < a.rows; ++i) a.set(i, i, a(i, i) + T(shift));
  return cholesky(a);
}

template <class T>
bool extend_cholesky(View<T> a, Index known, double shift) {
  const View<T> rows = a.block(known, 0, a.rows, known),
                corner = a.block(known, known, a.rows, a.rows);
  solve_forward(a.block(0, 0, known, known), rows);
  multiply_lower(corner, Update::kSubtract, rows, rows.t());
  return cholesky_shifted(corner, shift);
}

template <class T>
void invert_cholesky(View<T> l, View<T> x) {
  const Index n = l.rows, height = rows_per_solve(n);
  std::vector<Matrix<T>> strips(ceil_div(n, height));
  parallel_chunks(n, height,
                  [&](Index i, Index count) { strips[i / height] = inverse_rows(l, i, count); });
  const Matrix<T> columns = copy_as<T>(x.t());
  parallel_chunks(n, height, [&](Index i, Index count) {
    const View<T> left = strips[i / height].row_range(0, count);
    for (Index j = 0; j <= i; j += height) {
      const View<T> block = l.block(i, j, height, height);
      const auto form = j < i ? multiply<T> : multiply_lower<T>;
      form(block, Update::kAssign, left, strips[j / height].block(0, i - j, block.cols, n).t());
      form(block, Update::kSubtract, columns.row_range(i, count), x.col_range(j, block.cols));
      j < i ? copy(block.t(), l.block(j, i, height, count)) : mirror(block);
    }
  });
}

template <class T>
void inverse_blocks(View<T> l, const Partition& groups, View<T> out) {
  const Index n = l.rows;
  for_runs(groups, rows_per_solve(n), [&](const Run& run) {
    set_blocks<T>(groups, run, inverse_rows(l, run.first_row, run.rows), out);
  });
}

double log_determinant(View<double> l) {
  double sum = 0;
  for (Index i = 0; i < l.rows; ++i) sum += std::log(l(i, i));
  return 2 * sum;
}

#define INSTANTIATE(T)                                   \
  template bool cholesky(View<T>);                       \
  template void solve_forward(View<T>, View<T>);         \
  template void solve_backward(View<T>, View<T>);        \
  template bool cholesky_shifted(View<T>, double);       \
  template bool extend_cholesky(View<T>, Index, double); \
  template void invert_cholesky(View<T>, View<T>);       \
  template void inverse_blocks(View<T>, const Partition&, View<T>);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
