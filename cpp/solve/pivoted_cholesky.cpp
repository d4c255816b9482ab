#include "solve/pivoted_cholesky.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/multiply.hpp"

namespace krr {
namespace {

/// Greedy pivoted Cholesky of a small full matrix, down to pivots of size `threshold`. Returns the
/// pivots, and leaves their columns in `factor`.
template <class T>
Ids choose_pivots(const View<T> a, const View<T> factor, double threshold) {
  std::vector<T> diagonal(a.rows);
  for (Index i = 0; i < a.rows; ++i) diagonal[i] = a(i, i);
  Ids chosen;
  for (Index k = 0; k < a.rows; ++k) {
    const auto smaller = [](T x, T y) { return high(x) < high(y); };
    const Index p = std::max_element(diagonal.begin(), diagonal.end(), smaller) - diagonal.begin();
    const T pivot = diagonal[p];
    if (!(high(pivot) > threshold)) break;
    const View<T> column = factor.col_range(k, 1);
    copy(a.col_range(p, 1), column);
    multiply(column, Update::kSubtract, factor.col_range(0, k), factor.block(p, 0, 1, k).t());
    column.set(p, 0, pivot);
    scale(T(1.0) / sqrt(pivot), column);
    for (Index i = 0; i < a.rows; ++i) diagonal[i] = diagonal[i] - column(i) * column(i);
    diagonal[p] = 0.0;
    chosen.push_back(p);
  }
  return chosen;
}

Ids pick(const Ids& from, const Ids& positions) {
  Ids picked;
  for (const Index position : positions) picked.push_back(from[position]);
  return picked;
}

}  // namespace

/// Predictions then differ from those of the full matrix by about 1e-8 of their error. The running
/// diagonal has rounding errors of a few epsilon, so below 32 of them pivots would be noise.
template <class T>
double PivotedCholesky<T>::tolerance(double lambda) {
  return std::max(1e-9 * std::min(lambda, 1.0), 32 * kEpsilon<T>);
}

template <class T>
PivotedCholesky<T>::PivotedCholesky(const Data& data, const Gram<T>& gram, const Selection& samples,
                                    double sigma, double lambda, Index max_rank, Aim aim,
                                    const Watcher& go_on)
    : data_(data),
      gram_(gram),
      samples_(samples),
      sigma_(sigma),
      eligible_(aim == Aim::kExact ? samples.rows() : data.traits().trainable),
      storage_(samples.rows(), data.free() + max_rank),
      diagonal_(samples.rows(), 1),
      truncations_{{0, 1, 1}} {
  ensure(data.traits().definite && samples.width == 1, "a kernel that can be pivoted");
  if (data.free()) {
    copy(data.unpenalised.col_range(0, storage_.rows).t(), storage_.col_range(0, data.free()));
  }
  const std::vector<double> magnitudes = gram.magnitudes(sigma, samples);
  for (Index i = 0; i < diagonal_.rows; ++i) diagonal_.set(i, 0, magnitudes[i] * magnitudes[i]);
  unit_ = std::pow(std::ranges::max(magnitudes), 2);
  const double target = tolerance(lambda / unit_);
  // A pivot with this share of the largest entry magnifies rounding errors by its inverse root.
  // Sevenfold is harmless to an exact factor. An approximation has far larger errors of its own.
  const double share = aim == Aim::kApproximate ? 1e-6 : 0.02;
  for (;;) {
    const double* diagonal = diagonal_.data;
    const double largest = *std::max_element(diagonal, diagonal + eligible_) / unit_;
    converged_ = largest <= target;
    if (converged_ || rank() == max_rank) return;
    if (aim == Aim::kExact && hopeless(target, max_rank)) return;
    if (go_on && !go_on(truncations_)) return;
    // Half the target, so that the last entries are not taken a few at a time.
    if (!add_block(unit_ * std::max(share * largest, target / 2), max_rank - rank())) {
      // The running diagonal and the recomputed one disagree, so only rounding errors are left.
      converged_ = true;
      return;
    }
  }
}

/// Extrapolates the decay of the mean diagonal over the last third of the columns, to where the
/// largest entry, about ten times the mean, meets the target. A wrong guess costs time, and never
/// accuracy. The decay quickens once the points are covered, so in the first quarter, where little
/// has been spent, 2.5 times the rank is allowed for. Later it is 1.2 times.
template <class T>
bool PivotedCholesky<T>::hopeless(double target, Index max_rank) const {
  if (rank() < 24) return false;  // Fewer columns show no trend.
  const Truncation& now = truncations_.back();
  const Truncation& before =
      *std::find_if(truncations_.rbegin(), truncations_.rend(),
                    [&](const Truncation& t) { return 3 * t.rank <= 2 * now.rank; });
  const double rate = std::log(before.mean / now.mean) / (now.rank - before.rank);
  const double allowed = (4 * now.rank < max_rank ? 2.5 : 1.2) * max_rank - now.rank;
  return rate * allowed < std::log(10 * now.mean / target);
}

/// Priority sampling: the chance of a point grows with its diagonal entry, and unlike the largest
/// entries, those drawn do not crowd into one spot.
template <class T>
Ids PivotedCholesky<T>::draw_candidates(Index count, double threshold) const {
  std::vector<std::pair<double, Index>> keyed;
  for (Index i = 0; i < eligible_; ++i) {
    const double entry = high(diagonal_(i));
    if (entry > threshold) keyed.emplace_back(uniform(rank(), i) / entry, i);
  }
  count = std::min(count, std::ssize(keyed));
  std::partial_sort(keyed.begin(), keyed.begin() + count, keyed.end());
  Ids candidates(count);
  for (Index k = 0; k < count; ++k) candidates[k] = keyed[k].second;
  return candidates;
}

template <class T>
bool PivotedCholesky<T>::add_block(double threshold, Index room) {
  // A wider block makes the products quicker, but at a low rank most of its candidates would be
  // redundant. They clear the threshold by half, so that the first is surely taken.
  const Index r = rank(), block = r < 48 ? 48 : r < 600 ? 96 : 192;
  const Ids candidates = draw_candidates(std::min(block, room), 1.5 * threshold);
  const Index c = std::ssize(candidates);
  const View<T> known = features(false);
  const Matrix<T> known_rows(c, r), schur(c, c), factor(c, c);
  const auto drawn = data_.observations.select(candidates, Rows::kAll);
  gather_rows<T>(known, candidates.data(), known_rows);
  gram_.tile(sigma_, *drawn, 0, *drawn, 0, schur);
  multiply<T>(schur, Update::kSubtract, known_rows, known_rows.t());
  const Ids chosen = choose_pivots<T>(schur, factor, threshold);
  const Index added = std::ssize(chosen);
  if (added == 0) return false;

  const Matrix<T> corner(added, added), chosen_rows(added, r);
  gather_rows<T>(factor.col_range(0, added), chosen.data(), corner);
  gather_rows<T>(known_rows, chosen.data(), chosen_rows);
  const auto centres = data_.observations.select(pick(candidates, chosen), Rows::kAll);
  const Index chunk = 192, n = samples_.rows();
  std::vector<Truncation> parts(ceil_div(n, chunk));
  parallel_chunks(n, chunk, [&](Index first, Index count) {
    const Matrix<T> tile(count, added);
    gram_.tile(sigma_, samples_, first, *centres, 0, tile);
    multiply<T>(tile, Update::kSubtract, known.row_range(first, count), chosen_rows.t());
    solve_forward<T>(corner, tile);
    copy<T, T>(tile, storage_.block(first, data_.free() + r, count, added));
    const View<T> diagonal = diagonal_.row_range(first, count);
    add_multiple<T>(-1.0, row_dots<T>(tile, tile), diagonal);
    Truncation& part = parts[first / chunk];
    for (Index i = 0; i < count; ++i) {
      part.largest = std::max(part.largest, std::abs(high(diagonal(i))));
      part.mean += std::abs(high(diagonal(i))) / n;
    }
  });
  for (const Index position : centres->ids) {
    pivots_.push_back(position);
    diagonal_.set(position, 0, 0.0);
  }
  // The mean stays above zero for the logarithm in hopeless().
  Truncation whole{rank(), 0, kEpsilon<T> / 16};
  for (const Truncation& part : parts) {
    whole.largest = std::max(whole.largest, part.largest / unit_);
    whole.mean += part.mean / unit_;
  }
  // What is left out is of one sign and does not average away, hence four times the mean.
  // tests/calibration.py checks both factors.
  whole.entry_error = 4 * kEpsilon<T> + 4 * whole.mean;
  truncations_.push_back(whole);
  return true;
}

template <class T>
const Truncation& PivotedCholesky<T>::truncation(double lambda) const {
  return *std::find_if(truncations_.begin(), truncations_.end() - 1,
                       [&](const Truncation& t) { return t.largest <= tolerance(lambda); });
}

template class PivotedCholesky<double>;
template class PivotedCholesky<Extended>;

}  // namespace krr
