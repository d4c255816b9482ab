#include "kernels/expanded_square.hpp"

#include <numbers>

#include "linalg/tile.hpp"

namespace krr {
namespace {

/// A square below this share of |a|^2 + |b|^2 has lost more than two bits by cancellation.
constexpr double kClose = 0.25;

/// Below these, centring and checking take as long as the subtractions that they save, on a
/// processor with separate adders. Weights cost differences a third instruction, and halve the
/// first.
constexpr Index kLeastFeatures = 64, kLeastPoints = 192;

/// The numbers in the centred rows of a tile, which stay in the second-level cache.
constexpr Index kBlockNumbers = 96 * kDepth<double>, kMostRows = 384;

/// A run of the features. Each is a distance of its own, and they add up without cancellation.
struct Slab {
  Index first, depth;
  const double *centre, *weights;
  double roots[kDepth<double>];  ///< of the weights

  View<double> of(Panels points, Index i) const { return points.panel(i).col_range(first, depth); }
};

/// Some points as they are given and as they are measured from the centre, with their squared
/// norms.
struct Centred {
  const double* given;
  double *moved, *squares;

  Centred from(Index lane) const { return {given + lane, moved + lane, squares + lane}; }
};

/// Four sums at once do not wait for each other, and round less.
template <class Term>
KRR_INLINE Vec sum_terms(Index depth, Term add) {
  Vec sums[4] = {};
  Index k = 0;
  for (; k + 4 <= depth; k += 4) {
    KRR_UNROLL for (int r = 0; r < 4; ++r) add(sums[r], k + r);
  }
  for (; k < depth; ++k) add(sums[0], k);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <bool Weighted>
void centre_panel(const Slab& slab, const Centred panel, Index count) {
  const double* centre = slab.centre;
  for (Index i = 0; i < std::min(count, kPanel); i += kLanes) {
    store(panel.squares + i, sum_terms(slab.depth, [&](Vec& sum, Index k) {
            Vec x = load(panel.given + k * kPanel + i) - centre[k];
            if constexpr (Weighted) x *= slab.roots[k];
            store(panel.moved + k * kPanel + i, x);
            sum = mul_add(x, x, sum);
          }));
  }
}

/// From a vector of points to one point.
template <bool Weighted>
__attribute__((noinline)) Vec by_differences(const Slab& slab, const double* a, const double* b) {
  return sum_terms(slab.depth, [&](Vec& sum, Index k) {
    const Vec step = load(a + k * kPanel) - b[k * kPanel];
    sum = mul_add(step, Weighted ? step * slab.weights[k] : step, sum);
  });
}

template <class Shape, bool Weighted>
__attribute__((noinline)) Index expanded_tile(const Slab& slab, const Centred& a, const Centred& b,
                                              const View<double>& out) {
  // Steps known at compile time leave the registers to the sums.
  const View<double> left{a.moved, kPanel, slab.depth, kPanel},
      right{b.moved, kPanel, slab.depth, kPanel};
  Shape tile;
  tile.multiply(left, right.t(), slab.depth);
  const auto size = [&](int v, int c) { return load(a.squares + v * kLanes) + b.squares[c]; };
  // Written so that the NaN of an overflow counts as close.
  const auto close = [&](Vec sum, int v, int c) { return ~(sum >= kClose * size(v, c)); };
  Bits some{};
  tile.each([&](Vec& sum, int v, int c) __attribute__((always_inline)) {
    sum = mul_add(sum, splat(-2.0), size(v, c));
    some |= close(sum, v, c);
  });
  if (!any(some)) return tile.write(out, slab.first > 0, 1.0), 0;
  Shape mended = tile;
  Index count = 0;
  for (int c = 0; c < std::ssize(mended.sums); ++c) {
    for (int v = 0; Vec& sum : mended.sums[c]) {
      if (const Bits lanes = close(sum, v, c); any(lanes)) {
        sum = select(lanes, by_differences<Weighted>(slab, a.given + v * kLanes, b.given + c), sum);
        ++count;
      }
      ++v;
    }
  }
  mended.write(out, slab.first > 0, 1.0);
  return count;
}

template <bool Weighted>
Index add_slab(const Slab& slab, Panels a, Panels b, View<double> out, double* scratch) {
  const Index height = std::min(kBlockNumbers / slab.depth / kPanel * kPanel, kMostRows);
  double squares[kPanel + kMostRows];
  // The panel of columns comes first in the scratch, and then the rows.
  const auto place = [&](Panels points, Index i, Index at) {
    return Centred{slab.of(points, i).data, scratch + at * slab.depth, squares + at};
  };
  Index mended = 0;
  for (Index first = 0; first < out.rows; first += height) {
    const Index rows = std::min(height, out.rows - first);
    const auto left = [&](Index i) { return place(a, first + i, kPanel + i); };
    for (Index i = 0; i < rows; i += kPanel) centre_panel<Weighted>(slab, left(i), rows - i);
    for (Index j = 0; j < out.cols; j += kPanel) {
      const Centred right = place(b, j, 0);
      centre_panel<Weighted>(slab, right, out.cols - j);
      for_col_tiles(std::min(kPanel, out.cols - j), [&](auto width, Index c) {
        for_row_tiles<double, width>(0, rows, [&](auto shape, Index i) {
          mended += expanded_tile<typename decltype(shape)::type, Weighted>(
              slab, left(i), right.from(c), out.block(first + i, j + c, kPanel, width));
        });
      });
    }
  }
  return mended;
}

Index count_slabs(Index features) { return ceil_div(features, kDepth<double>); }

}  // namespace

Index sum_expanded(Panels a, Panels b, const double* centre, const double* weights,
                   View<double> out) {
  thread_local const Buffer scratch = allocate(kBlockNumbers + kPanel * kDepth<double>);
  const Index depth = ceil_div(a.features, count_slabs(a.features));
  Index mended = 0;
  Slab slab;
  for (slab.first = 0; slab.first < a.features; slab.first += depth) {
    slab.depth = std::min(depth, a.features - slab.first);
    slab.centre = centre + slab.first;
    slab.weights = weights ? weights + slab.first : nullptr;
    for (Index k = 0; weights && k < slab.depth; ++k) slab.roots[k] = std::sqrt(slab.weights[k]);
    mended += (weights ? add_slab<true> : add_slab<false>)(slab, a, b, out, scratch.get());
  }
  return mended;
}

std::vector<double> expansion_centre(const Space& space, const double* weights) {
  const Index n = space.points.cols, d = space.features();
  if (uses_l1(space.kernel) || d < kLeastFeatures / (weights ? 2 : 1) || n < kLeastPoints)
    return {};
  // Two samples that are spread over the points, by steps that no regular order of them follows.
  Ids ids[2];
  std::vector<double> centre(d);
  for (Index k = 0; k < 2 * kTileAlignment; ++k) {
    const Index id = static_cast<Index>(n * std::fmod(k * std::numbers::phi, 1.0));
    ids[k % 2].push_back(id);
    for (Index f = 0; f < d; ++f) centre[f] += space.point(id)[f] * (0.5 / kTileAlignment);
  }
  const Matrix<double> squares(kTileAlignment, kTileAlignment);
  const Index mended =
      sum_expanded(PointSet(space, ids[0]).panels(0), PointSet(space, ids[1]).panels(0),
                   centre.data(), weights, squares);
  // Summing a vector again takes two to three times as long as its first sum.
  const Index vectors = count_slabs(d) * kTileAlignment * kTileAlignment / kLanes;
  return 16 * mended > vectors ? std::vector<double>() : centre;
}

}  // namespace krr
