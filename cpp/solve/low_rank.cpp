#include "solve/low_rank.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/streams.hpp"

namespace krr {
namespace {

/// Rows of F that stay in the second-level cache at the usual ranks.
constexpr Index kChunk = 256;

/// A few vectors do little work on each entry of a large F, which then must come from memory in
/// long stretches of its columns, and without being copied.
constexpr Index kLargeEntries = 1 << 22, kStretch = 2048;

}  // namespace

template <class T>
LowRankFactor<T>::LowRankFactor(const Training<T>& training, const PivotedCholesky<T>& pivoted,
                                Index n, bool unpenalised)
    : Factor<T>(training.scales(pivoted.sigma(), n)),
      training_(training),
      pivoted_(pivoted),
      n_(n),
      free_(unpenalised ? training.data.free() : 0),
      features_(pivoted.features(unpenalised)),
      in_place_(!training.weighted && is_run(training.rows.data(), n)),
      heaviest_(std::ranges::max(this->scales_)),
      trace_(std::inner_product(this->scales_.begin(), this->scales_.end(), this->scales_.begin(),
                                0.0)),
      workspace_(features_.cols, features_.cols) {
  gram_ = sum_over_rows(features_.cols, [](View<T> sum, Index, View<T> block) {
    multiply_lower(sum, Update::kAdd, block.t(), block);
  });
  // Any penalty makes these coefficients zero, and changes no other.
  for (const Index k : unpenalised ? training.redundant(n) : Ids{}) {
    gram_.set(k, k, gram_(k, k) + gram_(k, k) + T(1.0));
  }
}

template <class T>
View<T> LowRankFactor<T>::block(Index first, Index count, Index columns, Matrix<T>& buffer) const {
  if (in_place_) return features_.block(training_.rows[first], 0, count, columns);
  if (buffer.rows != count) buffer = Matrix<T>(count, columns);
  gather_rows<T>(features_, &training_.rows[first], buffer);
  if (training_.weighted) scale_rows<T>(training_.roots.row_range(first, count), buffer);
  return buffer;
}

/// Small sums are split by rows, into parts that together hold at most a million numbers. Large
/// ones are threaded inside each product.
template <class T>
template <class Term>
Matrix<T> LowRankFactor<T>::sum_over_rows(Index height, Term term) const {
  const Index r = features_.cols;
  const Index parts = std::clamp<Index>(1'000'000 / (height * r), 1, 64);
  const Index span = kChunk * ceil_div(n_, kChunk * parts);
  std::vector<Matrix<T>> sums(ceil_div(n_, span));
  parallel_chunks(n_, span, [&](Index start, Index length) {
    const Matrix<T>& sum = sums[start / span] = Matrix<T>::zeros(height, r);
    Matrix<T> buffer;
    for (Index first = start; first < start + length; first += kChunk) {
      check_interrupt();
      term(sum, first, block(first, std::min(kChunk, n_ - first), r, buffer));
    }
  });
  for (std::size_t k = 1; k < sums.size(); ++k) add_multiple<T>(1.0, sums[k], sums[0]);
  return std::move(sums[0]);
}

template <class T>
bool LowRankFactor<T>::streams(Index vectors) const {
  return vectors <= kFewVectors && n_ * features_.cols >= kLargeEntries &&
         is_run(training_.rows.data(), n_);
}

template <class T>
Matrix<T> LowRankFactor<T>::project(View<T> x) const {
  if (streams(x.rows)) {
    const Matrix<T> columns = copy_as<T>(x.t());
    scale_rows<T>(training_.roots, columns);
    return copy_as<T>(overlaps<T>(features_.row_range(training_.rows[0], n_), columns).t());
  }
  return sum_over_rows(x.rows, [&](View<T> sum, Index first, View<T> block) {
    multiply(sum, Update::kAdd, x.col_range(first, block.rows), block);
  });
}

template <class T>
Matrix<T> LowRankFactor<T>::expand(View<T> w) const {
  Matrix<T> out(n_, w.rows);
  if (streams(w.rows)) {
    parallel_chunks(n_, kStretch, [&](Index first, Index count) {
      const View<T> part = out.row_range(first, count);
      fill(part, 0.0);
      add_combinations(features_.block(training_.rows[first], 0, count, w.cols), w.t(), part);
      scale_rows<T>(training_.roots.row_range(first, count), part);
    });
    return out;
  }
  parallel_chunks(n_, 192, [&](Index first, Index count) {
    Matrix<T> buffer;
    multiply<T>(out.row_range(first, count), Update::kAssign, block(first, count, w.cols, buffer),
                w.t());
  });
  return out;
}

template <class T>
void LowRankFactor<T>::shift(Lambdas lambdas) {
  lambda_ = lambdas[0];
  const Index columns = free_ + truncation(lambda_).rank;
  normal_ = workspace_.block(0, 0, columns, columns);
  copy(gram_.block(0, 0, columns, columns), normal_);
  for (Index k = free_; k < columns; ++k) normal_.set(k, k, normal_(k, k) + T(lambda_));
  if (!cholesky(normal_)) normal_ = {};
}

template <class T>
std::vector<Outcome> LowRankFactor<T>::solve(View<T> rhs, const Sides&, View<T> out) {
  if (!normal_.data) return {Outcome{}};
  const Matrix<T> projected = project(rhs);
  const View<T> w = projected.col_range(0, normal_.rows);
  solve_cholesky(normal_, w);
  copy(expand(w).t(), out);
  add_multiple<T>(-1.0, rhs, out);
  scale<T>(T(-1.0) / T(lambda_), out);
  return {Outcome{.status = Status::kSolved}};
}

template <class T>
double LowRankFactor<T>::log_determinant(Index n) const {
  return krr::log_determinant(normal_.rounded()) + (n - normal_.rows) * std::log(lambda_);
}

template <class T>
void LowRankFactor<T>::inverse_blocks(const Partition& groups, View<T> out) {
  const T reciprocal = T(1.0) / T(lambda_);
  for_runs(groups, 96, [&](const Run& run) {
    Matrix<T> buffer;
    const Matrix<T> z = copy_as<T>(block(run.first_row, run.rows, normal_.rows, buffer));
    solve_forward<T>(normal_, z);
    set_blocks<T>(groups, run, z, out);
    for (Index g = run.first_group; g < run.first_group + run.groups; ++g) {
      const View<T> leverage = groups.block(out, g);
      for (Index j = 0; j < leverage.cols; ++j) {
        for (Index i = 0; i < leverage.rows; ++i) {
          leverage.set(i, j, (T(i == j) - leverage(i, j)) * reciprocal);
        }
      }
    }
  });
}

template class LowRankFactor<double>;
template class LowRankFactor<Extended>;

}  // namespace krr
