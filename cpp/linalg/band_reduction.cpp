#include "linalg/band_reduction.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/multiply.hpp"

namespace krr {
namespace {

constexpr Index kRowsPerPass = 48;

/// Householder QR. R replaces the top of `panel`, and the reflection vectors go to `v`.
template <class T>
void factor_panel(const View<T> panel, const View<T> v) {
  const Index m = panel.rows;
  fill(v, 0.0);
  for (Index j = 0; j < std::min(m, v.cols); ++j) {
    const View<T> column = panel.block(j, j, m, 1), vector = v.block(j, j, m, 1);
    const T head = column(0), squared = dot(column, column);
    T diagonal = -head, tau = 2.0;
    if (high(squared) > 1e-250) {  // A smaller column is zero beside the rest, and would underflow.
      diagonal = high(head) > 0 ? -sqrt(squared) : sqrt(squared);
      add_multiple(T(1.0) / (head - diagonal), column, vector);
      tau = (diagonal - head) / diagonal;
    }
    vector.set(0, 0, 1.0);
    column.set(0, 0, diagonal);
    const auto reflect = [&](Index c) {
      const View<T> other = panel.block(j, j + 1 + c, m, 1);
      add_multiple(-(tau * dot(vector, other)), vector, other);
    };
    if (m > 4000) {  // A shorter column is reflected sooner than a thread is handed it.
      parallel_for(panel.cols - j - 1, reflect);
    } else {
      for (Index c = 0; c < panel.cols - j - 1; ++c) reflect(c);
    }
  }
}

/// y = x a, from the lower triangle of a symmetric a.
template <class T>
void multiply_symmetric(View<T> y, View<T> x, View<T> a) {
  parallel_chunks(a.rows, a.rows > 600 ? 96 : 48, [&](Index j, Index count) {
    const View<T> out = y.col_range(j, count);
    mirror(a.block(j, j, count, count));
    multiply(out, Update::kAssign, x.col_range(0, j), a.block(j, 0, count, j).t());
    multiply(out, Update::kAdd, x.col_range(j, a.rows), a.block(j, j, a.rows, count));
  });
}

/// Calls work(rows) on compact copies of a few rows of x at a time.
template <class T, class Work>
void on_compact_rows(View<T> x, Work work) {
  parallel_chunks(x.rows, kRowsPerPass, [&](Index i, Index count) {
    const auto rows = Matrix<T>::zeros(whole_vectors(count), x.cols);
    copy(x.row_range(i, count), rows.row_range(0, count));
    work(rows);
    copy(rows.row_range(0, count), x.row_range(i, count));
  });
}

template <class T, class Solve>
void reflect_rows(View<T> x, View<T> v, View<T> l, Solve solve) {
  const View<T> tail = x.col_range(x.cols - v.cols, v.cols);
  const Matrix<T> weights = product(tail, v.t());
  solve(l, weights);
  multiply<T>(tail, Update::kSubtract, weights, v);
}

}  // namespace

template <class T>
BandReduction<T>::BandReduction(View<T> a, Index b) : band_(Matrix<T>::zeros(b + 1, a.rows)) {
  const Index n = a.rows;
  Index columns = 0;
  for (Index m = n - b; m > 1; m -= b) columns += m + b;
  storage_ = Matrix<T>(b, columns);
  for (Index m = n - b; m > 1; m -= b) {
    columns -= m + b;
    blocks_.push_back({storage_.col_range(columns, m), storage_.col_range(columns + m, b)});
    reduce_panel(a.block(n - m, n - m - b, m, b), a.block(n - m, n - m, m, m), blocks_.back());
  }
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < std::min(j + b + 1, n); ++i) band_.set(b - (i - j), i, a(i, j));
  }
}

template <class T>
void BandReduction<T>::reduce_panel(View<T> panel, View<T> trailing, const Block& block) const {
  const Index m = panel.rows, b = panel.cols;
  const Matrix<T> columns(m, 2 * b), rows(2 * b, m), u_rows(b, m);  // [V W], [W V]^T and U^T
  const View<T> v = columns.col_range(0, b), u = columns.col_range(b, b), w = rows.row_range(0, b);
  factor_panel(panel, v);
  copy(v.t(), block.v);

  // The reflections multiply to I - U V^T with U = V L^-T, L being V^T V with its diagonal halved.
  multiply(block.l, Update::kAssign, block.v, v);
  for (Index j = 0; j < b; ++j) block.l.set(j, j, j < m ? block.l(j, j) * T(0.5) : T(1.0));
  copy(v, u);
  solve_forward(block.l, u);
  copy<T, T>(u.t(), u_rows);

  // From both sides they change A by -V W^T - W V^T, where W = A U - V (U^T A U) / 2.
  multiply_symmetric<T>(w, u_rows, trailing);
  const Matrix<T> middle = product(w, u);
  scale<T>(0.5, middle);
  multiply<T>(w, Update::kSubtract, middle, block.v);
  copy(w.t(), u);
  copy(block.v, rows.row_range(b, b));
  multiply_lower<T>(trailing, Update::kSubtract, columns, rows);
}

template <class T>
void BandReduction<T>::to_band_basis(View<T> x) const {
  on_compact_rows(x, [&](View<T> rows) {
    for (const Block& block : blocks_) reflect_rows(rows, block.v, block.l, solve_forward<T>);
  });
}

template <class T>
void BandReduction<T>::unreflect(View<T> x, Index extent) const {
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (x.cols - block->v.cols < extent) reflect_rows(x, block->v, block->l, solve_backward<T>);
  }
}

template <class T>
void BandReduction<T>::from_band_basis(View<T> x) const {
  on_compact_rows(x, [&](View<T> rows) { unreflect(rows, x.cols); });
}

template <class T>
void BandReduction<T>::basis(View<T> q) const {
  const Index n = q.rows, passes = ceil_div(n, kRowsPerPass);
  parallel_for(passes, [&](Index pass) {
    const Index first = (passes - 1 - pass) * kRowsPerPass;  // The last columns cost the most.
    const View<T> out = q.col_range(first, kRowsPerPass);
    const auto rows = Matrix<T>::zeros(whole_vectors(out.cols), n);
    for (Index k = 0; k < out.cols; ++k) rows.set(k, first + k, 1.0);
    unreflect(rows, first + out.cols);
    copy(rows.row_range(0, out.cols).t(), out);
  });
}

template class BandReduction<double>;
template class BandReduction<Extended>;

}  // namespace krr
