#include "linalg/shifted_band.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {
namespace {

/// The sum of column i + k step of a times column j + k of b over k < count, lane by lane.
template <class T>
KRR_INLINE Lanes<T> lane_dot(const View<T> a, Index i, Index step, const View<T> b, Index j,
                             Index count) {
  Lanes<T> even{}, odd{};
  Index k = 0;
  if (count % 2) accumulate(even, load(a, 0, i), load(b, 0, j + k++));
  for (; k < count; k += 2) {
    accumulate(even, load(a, 0, i + k * step), load(b, 0, j + k));
    accumulate(odd, load(a, 0, i + (k + 1) * step), load(b, 0, j + k + 1));
  }
  return settle(even) + settle(odd);
}

/// The vectors of rows whose sums stay in registers.
template <class T>
constexpr int kStripVectors = kIsExtended<T> ? 4 : 8;

}  // namespace

template <class T>
Index ShiftedBand<T>::capacity() {
  return kLanes;
}

template <class T>
ShiftedBand<T>::ShiftedBand(View<T> band, std::span<const double> shifts)
    : n_(band.cols),
      width_(band.rows - 1),
      shifts_(std::ssize(shifts)),
      factor_(kLanes, entry(n_, 0)) {
  static_assert(kLanes <= kMostLanes);
  ensure(shifts_ <= kLanes, "a lane for each shift");
  const View<T> l = factor_;
  const Index b = width_;
  const Lanes<T> one = splat(T(1.0)), shift = load(shifts.data(), static_cast<int>(shifts_));
  Bits positive = Vec{} == Vec{};
  for (Index j = 0; j < n_; ++j) {
    // Column by column, so that the sums of different rows do not wait for each other.
    const auto reduced = [&](Index i) {
      const Index k = b - (i - j), count = std::min(k, j);
      return splat(band(k, i)) - lane_dot(l, entry(i, k - count), 1, l, entry(j, b - count), count);
    };
    const Lanes<T> pivot = reduced(j) + shift;
    positive &= high(pivot) > 0;
    const Lanes<T> reciprocal = select(positive, one / sqrt(pivot), Lanes<T>{});
    store(l, 0, entry(j, b), reciprocal);
    for (Index i = j + 1; i < std::min(j + b + 1, n_); ++i) {
      store(l, 0, entry(i, b - (i - j)), reduced(i) * reciprocal);
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) positive_[lane] = positive[lane];
}

template <class T>
void ShiftedBand<T>::solve(View<T> rhs, View<T> out) const {
  const View<T> l = factor_;
  const Index b = width_;
  parallel_chunks(rhs.rows, 8, [&](Index first, Index count) {
    const Matrix<T> storage(kLanes, n_ * count);
    const View<T> x = storage;
    for (Index i = 0; i < n_; ++i) {
      const Index terms = std::min(b, i);
      for (Index r = 0; r < count; ++r) {
        const auto sum = lane_dot(l, entry(i, b - terms), 1, x, r * n_ + i - terms, terms);
        store(x, 0, r * n_ + i, (splat(rhs(first + r, i)) - sum) * load(l, 0, entry(i, b)));
      }
    }
    for (Index i = n_ - 1; i >= 0; --i) {
      const Index terms = std::min(b, n_ - 1 - i);
      for (Index r = 0; r < count; ++r) {
        const Index at = r * n_ + i;
        const auto sum = lane_dot(l, entry(i + 1, b - 1), b, x, at + 1, terms);
        store(x, 0, at, (load(x, 0, at) - sum) * load(l, 0, entry(i, b)));
        for (Index s = 0; s < shifts_; ++s) out.set(s * rhs.rows + first + r, i, x(s, at));
      }
    }
  });
}

/// x = q L^-T for one strip of rows. With kSquares, x is a ring of the last columns, and `norms`
/// gets the squared norm of each row: a sum of positive terms, so nothing cancels.
template <class T>
template <bool kSquares>
void ShiftedBand<T>::solve_strip(Index s, const View<T> q, const View<T> x,
                                 const View<T> norms) const {
  static_assert((kRing & (kRing - 1)) == 0, "a mask must wrap the ring");
  constexpr int vectors = kStripVectors<T>;
  constexpr Index mask = kSquares ? kRing - 1 : -1;
  const View<T> l = factor_;
  const Index b = width_, n = n_;
  Lanes<T> squares[vectors] = {};
  for (Index i = 0; i < n; ++i) {
    Lanes<T> sums[vectors];
    KRR_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = -load(q, v * kLanes, i);
    for (Index k = std::max<Index>(b - i, 0); k < b; ++k) {
      const auto factor = splat(l(s, i * (b + 1) + k));
      const Index column = (i - b + k) & mask;
      KRR_UNROLL for (int v = 0; v < vectors; ++v) {
        accumulate(sums[v], factor, load(x, v * kLanes, column));
      }
    }
    const auto reciprocal = splat(-l(s, i * (b + 1) + b));
    KRR_UNROLL for (int v = 0; v < vectors; ++v) {
      const auto value = settle(sums[v]) * reciprocal;
      store(x, v * kLanes, i & mask, value);
      if constexpr (kSquares) squares[v] = mul_add(value, value, squares[v]);
    }
  }
  if constexpr (kSquares) {
    KRR_UNROLL for (int v = 0; v < vectors; ++v) store(norms, v * kLanes, 0, squares[v]);
  }
}

template <class T>
void ShiftedBand<T>::inverse_blocks(View<T> basis, const Partition& groups, View<T> out) const {
  ensure(width_ <= kRing, "a band that fits the ring");
  constexpr Index strip = kStripVectors<T> * kLanes;
  // A longer run wastes less of its last strip on large groups, but leaves the cache.
  const bool large = groups.entries() > strip / 4 * n_;
  for_runs(groups, large ? 3 * strip : strip, [&](const Run& run) {
    const auto q = Matrix<T>::zeros(ceil_div(run.rows, strip) * strip, n_);
    copy(basis.row_range(run.first_row, run.rows), q.row_range(0, run.rows));
    const Matrix<T> x(q.rows, groups.trivial() ? kRing : n_), norms(strip, 1);
    for (Index s = 0; s < shifts_; ++s) {
      if (!positive_[s]) continue;
      if (groups.trivial()) {
        solve_strip<true>(s, q, x, norms);
        copy(norms.row_range(0, run.rows), out.block(run.first_row, s, run.rows, 1));
        continue;
      }
      for (Index i = 0; i < q.rows; i += strip) {
        solve_strip<false>(s, q.row_range(i, strip), x.row_range(i, strip), {});
      }
      set_blocks<T>(groups, run, x, out.col_range(s, 1));
    }
  });
}

template class ShiftedBand<double>;
template class ShiftedBand<Extended>;

}  // namespace krr
