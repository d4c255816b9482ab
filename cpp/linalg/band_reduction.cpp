#include "linalg/band_reduction.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/multiply.hpp"

namespace krr {
namespace {

constexpr Index kRowsPerPass = 48;

/// The rows of a panel that one thread takes. Fewer are reflected sooner than they are handed over.
template <class T>
constexpr Index kPanelRows = kIsExtended<T> ? 192 : 960;

/// Sets `sum` to the sum, in order, of what term(first, count, part) writes for the chunks of [0,
/// n).
template <class T, class Term>
void sum_chunks(Index n, Index chunk, View<T> sum, Term term) {
  if (n <= chunk) return term(0, n, sum);
  const Matrix<T> parts(sum.rows, sum.cols * ceil_div(n, chunk));
  parallel_chunks(n, chunk, [&](Index first, Index count) {
    term(first, count, parts.col_range(first / chunk * sum.cols, sum.cols));
  });
  copy(parts.col_range(0, sum.cols), sum);
  for (Index j = sum.cols; j < parts.cols; j += sum.cols) {
    add_multiple<T>(1.0, parts.col_range(j, sum.cols), sum);
  }
}

/// Householder QR. R replaces the top of `panel`, and the reflection vectors go to `v`. The
/// products of a column with all later ones give both its reflection and what that does to them. So
/// one pass over the rows, across threads, applies a reflection and prepares the next.
template <class T>
void factor_panel(const View<T> panel, const View<T> v) {
  const Index m = panel.rows, b = panel.cols;
  const Matrix<T> dots(b, 1), moves(b, 1);
  T factor = 0.0;  // from a column to its vector
  // Applies reflection j - 1 to the rows from j on, and takes the products of column j.
  const auto pass = [&](Index j) {
    sum_chunks(m - j, kPanelRows<T>, dots.row_range(j, b), [&](Index i, Index count, View<T> part) {
      const auto column = [&](Index c) { return panel.block(j + i, c, count, 1); };
      const View<T> vector = v.block(j + i, std::max<Index>(j - 1, 0), count, 1);
      if (j > 0) copy(column(j - 1), vector), scale(factor, vector);
      for (Index c = j; c < b; ++c) {
        if (j > 0) add_multiple(moves(c), vector, column(c));
        part.set(c - j, 0, dot(column(j), column(c)));
      }
    });
  };
  fill(v.row_range(0, b), 0.0);
  pass(0);
  for (Index j = 0; j < std::min(m, b); ++j) {
    const T head = panel(j, j);
    // A smaller column is zero beside the rest, and would underflow.
    const bool zero = !(high(dots(j)) > 1e-250);
    const T diagonal = zero ? -head : high(head) > 0 ? -sqrt(dots(j)) : sqrt(dots(j));
    const T inverse = zero ? T(0.0) : T(1.0) / diagonal;
    factor = zero ? T(0.0) : T(1.0) / (head - diagonal);
    for (Index c = j + 1; c < b; ++c) {
      // The reflection takes the column to `diagonal` times the first axis, and keeps products.
      const T entry = zero ? -panel(j, c) : dots(c) * inverse;
      moves.set(c, 0, entry - panel(j, c));
      panel.set(j, c, entry);
    }
    panel.set(j, j, diagonal);
    v.set(j, j, 1.0);
    pass(j + 1);
  }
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

/// The reflections of one panel multiply to I - U V^T, with U = V L^-T and L being V^T V with its
/// diagonal halved. From both sides they change A by -V W^T - W V^T, where W = A U - V (U^T A U)
/// / 2.
template <class T>
struct BandReduction<T>::Step {
  Step(View<T> panel, const Block& block)
      : b(panel.cols), columns(panel.rows, 2 * b), rows(2 * b, panel.rows), u_rows(b, panel.rows) {
    factor_panel(panel, columns.col_range(0, b));
    sum_chunks(panel.rows, kPanelRows<T> / 2, block.l, [&](Index i, Index count, View<T> part) {
      const View<T> v = columns.block(i, 0, count, b), v_rows = block.v.col_range(i, count);
      copy(v.t(), v_rows);
      copy(v_rows, rows.block(b, i, b, count));
      multiply(part, Update::kAssign, v_rows, v);
    });
    for (Index j = 0; j < b; ++j) {
      block.l.set(j, j, j < panel.rows ? block.l(j, j) * T(0.5) : T(1.0));
    }
    parallel_chunks(panel.rows, kPanelRows<T> / 2, [&](Index i, Index count) {
      const View<T> u = columns.block(i, b, count, b);
      copy(columns.block(i, 0, count, b), u);
      solve_forward(block.l, u);
      copy(u.t(), u_rows.col_range(i, count));
    });
  }

  /// Forms W, and changes the first b columns of `a`, which hold the next panel.
  void begin(View<T> a) const {
    const Index m = a.rows;
    const Matrix<T> middle(b, b);
    sum_chunks<T>(m, m > 600 ? 96 : 48, middle, [&](Index j, Index count, View<T> part) {
      const View<T> w = rows.block(0, j, b, count);
      mirror(a.block(j, j, count, count));
      multiply(w, Update::kAssign, u_rows.col_range(0, j), a.block(j, 0, count, j).t());
      multiply(w, Update::kAdd, u_rows.col_range(j, m), a.block(j, j, m, count));
      multiply(part, Update::kAssign, w, columns.block(j, b, count, b));
    });
    scale<T>(0.5, middle);
    const auto finish = [&](Index i, Index count) {
      const View<T> w = rows.block(0, i, b, count);
      multiply<T>(w, Update::kSubtract, middle, rows.block(b, i, b, count));
      copy(w.t(), columns.block(i, b, count, b));
      multiply(a.block(i, 0, count, b), Update::kSubtract, columns.row_range(i, count),
               rows.col_range(0, b));
    };
    finish(0, b);  // The other rows need these.
    parallel_chunks(std::max<Index>(m - b, 0), 192, [&](Index i, Index n) { finish(b + i, n); });
  }

  /// Changes the other columns.
  void end(View<T> a) const {
    multiply_lower(a.block(b, b, a.rows, a.rows), Update::kSubtract, columns.row_range(b, a.rows),
                   rows.col_range(b, a.rows));
  }

  Index b;
  Matrix<T> columns;  ///< [V U], and then [V W]
  Matrix<T> rows;     ///< [W V]^T
  Matrix<T> u_rows;   ///< U^T
};

template <class T>
BandReduction<T>::BandReduction(View<T> a, Index b) : band_(Matrix<T>::zeros(b + 1, a.rows)) {
  const Index n = a.rows;
  Index columns = 0;
  for (Index m = n - b; m > 1; m -= b) columns += m + b;
  storage_ = Matrix<T>(b, columns);
  std::unique_ptr<Step> next;
  const auto trailing = [&](Index m) { return a.block(n - m, n - m, m, m); };
  const auto prepare = [&](Index m) {
    if (m <= 1) return;
    columns -= m + b;
    blocks_.push_back({storage_.col_range(columns, m), storage_.col_range(columns + m, b)});
    next = std::make_unique<Step>(a.block(n - m, n - m - b, m, b), blocks_.back());
  };
  prepare(n - b);
  for (Index m = n - b; m > 1; m -= b) {
    const std::unique_ptr<Step> step = std::move(next);
    step->begin(trailing(m));
    if (m > b) look_ahead([&] { prepare(m - b); }, [&] { step->end(trailing(m)); });
  }
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < std::min(j + b + 1, n); ++i) band_.set(b - (i - j), i, a(i, j));
  }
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
