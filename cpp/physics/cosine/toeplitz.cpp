#include "physics/cosine/toeplitz.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {
namespace {

using Pack = Twofold<Vec>;
/// A sequence of Packs, one in each column.
using Packs = View<Extended>;

/// The Schur algorithm makes each column of L D, where T = L D L^T, from the one before and one
/// more vector. Unlike Levinson's recursion it is backward stable, and only a small residual keeps
/// predictions right when lambda is tiny.
void next_column(const Packs column, const Packs partner, const Pack inverse_pivot,
                 const Packs next) {
  const Pack factor = -(load(partner, 0, 0) * inverse_pivot);
  store(next, 0, 0, mul_add(factor, load(partner, 0, 0), load(column, 0, 0)));
  for (Index i = 1; i < next.cols; ++i) {
    const Pack u = load(column, 0, i), v = load(partner, 0, i);
    store(next, 0, i, mul_add(factor, v, u));
    store(partner, 0, i - 1, mul_add(factor, u, v));
  }
  store(partner, 0, next.cols - 1, Pack{});
}

/// Back substitution wants the columns in reverse. Only one run of them is held at a time, and the
/// others are made again from their first. Runs of sqrt(2 n) take the least memory, and up to 64
/// columns are too small to be worth making twice.
class Solver {
 public:
  Solver(View<Extended> diagonals, Index n)
      : n_(n),
        width_(diagonals.cols),
        run_(std::min(n, std::max<Index>(64, std::sqrt(2.0 * n)))),
        columns_(kLanes, run_ * width_),
        seeds_(kLanes, 2 * ceil_div(n, run_) * width_),
        partner_(kLanes, width_),
        inverse_pivots_(kLanes, n) {
    // Spare lanes solve an identity.
    fill<Extended>(seeds_.col_range(0, 2 * width_), 0.0);
    fill<Extended>(seeds_.col_range(0, 1), 1.0);
    copy(diagonals, seeds_.block(0, 0, diagonals.rows, width_));
    copy(diagonals.col_range(1, width_), seeds_.block(0, width_, diagonals.rows, width_ - 1));
  }

  void solve(const Packs x) {
    const Index last = (n_ - 1) / run_ * run_;
    for (Index first = 0; first <= last; first += run_) {
      make_run(first);
      for (Index k = first; k < std::min(first + run_, n_); ++k) eliminate(k, x);
    }
    for (Index first = last; first >= 0; first -= run_) {
      if (first != last) make_run(first);
      for (Index k = std::min(first + run_, n_) - 1; k >= first; --k) substitute(k, x);
    }
  }

 private:
  Index length(Index k) const { return std::min(width_, n_ - k); }
  Packs column(Index k) const { return columns_.col_range(k % run_ * width_, length(k)); }
  /// Column k (part 0) or its partner (part 1), for a k that starts a run.
  Packs seed(Index k, Index part) const {
    return seeds_.col_range((2 * (k / run_) + part) * width_, length(k));
  }

  void make_run(Index first) {
    check_interrupt();
    copy(seed(first, 0), column(first));
    copy(seed(first, 1), partner_.col_range(0, length(first)));
    const Index end = std::min(first + run_, n_);
    for (Index k = first; k < end; ++k) {
      const Pack pivot = load(column(k), 0, 0);
      const Pack inverse = select(pivot.hi > 0, splat(Extended(1)) / pivot, splat(Extended(NAN)));
      store(inverse_pivots_, 0, k, inverse);
      if (k + 1 < n_)
        next_column(column(k), partner_, inverse, k + 1 < end ? column(k + 1) : seed(end, 0));
    }
    if (end < n_) copy(partner_.col_range(0, length(end)), seed(end, 1));
  }

  void eliminate(Index k, const Packs x) const {
    const Packs entries = column(k);
    const Pack factor = -(load(x, 0, k) * load(inverse_pivots_, 0, k));
    for (Index i = 1; i < entries.cols; ++i)
      store(x, 0, k + i, mul_add(factor, load(entries, 0, i), load(x, 0, k + i)));
  }

  void substitute(Index k, const Packs x) const {
    const Packs entries = column(k);
    Pack sum{};
    for (Index i = entries.cols - 1; i > 0; --i)
      accumulate(sum, load(entries, 0, i), load(x, 0, k + i));
    store(x, 0, k, (load(x, 0, k) - settle(sum)) * load(inverse_pivots_, 0, k));
  }

  Index n_, width_, run_;
  Matrix<Extended> columns_, seeds_, partner_, inverse_pivots_;
};

}  // namespace

void solve_toeplitz(View<Extended> diagonals, View<Extended> x) {
  const auto padded = Matrix<Extended>::zeros(kLanes, x.cols);
  copy(x, padded.row_range(0, x.rows));
  Solver(diagonals, x.cols).solve(padded);
  copy(padded.row_range(0, x.rows), x);
}

}  // namespace krr
