#include "kernels/spacing.hpp"

#include <limits>
#include <mutex>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "kernels/twins.hpp"

namespace krr {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double length(const Space& space, double distance) {
  return uses_l1(space.kernel) ? distance : std::sqrt(distance);
}

/// The median of `total` distances, given those of rank `below` and up to past the middle.
double median_length(const Space& space, std::vector<double>& values, Index below, Index total) {
  const auto upper = values.begin() + (total / 2 - below);
  std::nth_element(values.begin(), upper, values.end());
  const double lower = total % 2 ? *upper : *std::max_element(values.begin(), upper);
  return (length(space, lower) + length(space, *upper)) / 2;
}

/// For each point of `queries`, the smallest positive and the largest distance to `all`.
Matrix<double> extremes(const Distances<double>& distances, const PointSet& queries,
                        const PointSet& all) {
  auto result = Matrix<double>::zeros(queries.size(), 2);
  fill(result.col_range(0, 1), kInfinity);
  parallel_chunks(queries.size(), 48, [&](Index first, Index count) {
    const auto visit = [&](Index i0, Index, View<double> tile, View<double>) {
      const View<double> out = result.row_range(first + i0, tile.rows);
      for_lanes(tile.rows, [&](Index i, auto lanes) {
        Vec near = load(out, i, 0, lanes), far = load(out, i, 1, lanes);
        for (Index j = 0; j < tile.cols; ++j) {
          const Vec distance = load(tile, i, j, lanes);
          near = min(near, select(distance > 0, distance, splat(kInfinity)));
          far = max(far, distance);
        }
        store(out, i, 0, near, lanes);
        store(out, i, 1, far, lanes);
      });
    };
    stream_distances<double>(distances, queries, first, count, all, all.size(), visit);
  });
  return result;
}

/// Counts the pairs among the first n points that are closer than `low`, and collects those from
/// `low` to `high`.
Index collect_pairs(const Distances<double>& distances, const PointSet& points, Index n, double low,
                    double high, std::vector<double>& found) {
  std::mutex mutex;
  Index below = 0;
  parallel_chunks(n, kTileRows, [&](Index first, Index count) {
    std::vector<double> kept;
    Index closer = 0;
    const auto visit = [&](Index, Index j0, View<double> tile, View<double> spare) {
      Index size = 0;
      for (Index j = 0; j < tile.cols; ++j) {
        for (Index i = std::max<Index>(j0 + j - first + 1, 0); i < tile.rows; ++i) {
          const double distance = spare.data[size] = tile(i, j);
          closer += distance < low;
          size += (distance >= low) & (distance <= high);
        }
      }
      kept.insert(kept.end(), spare.data, spare.data + size);
    };
    stream_distances<double>(distances, points, first, count, points, first + count, visit);
    const std::lock_guard lock(mutex);
    below += closer;
    found.insert(found.end(), kept.begin(), kept.end());
  });
  return below;
}

}  // namespace

Spacing spacing(const Space& space, const Ids& firsts) {
  const Distances<double> distances(space);
  const PointSet all(space, shuffled_firsts(space, firsts));
  if (all.size() < 2) return {0, 0};
  Ids ids = all.ids();
  if (all.size() > kExactSpacing) {
    // A sample for the median, and the points farthest from it for the largest distance.
    const Matrix<double> reach = extremes(distances, all, PointSet(space, Ids(&ids[0], &ids[96])));
    Ids order = id_range(0, all.size());
    std::partial_sort(order.begin(), order.begin() + 500, order.end(),
                      [&](Index a, Index b) { return reach(a, 1) > reach(b, 1); });
    ids.resize(2000);
    for (Index k = 0; k < 500; ++k) ids.push_back(all.ids()[order[k]]);
  }
  const Matrix<double> found = extremes(distances, PointSet(space, ids), all);
  std::vector<double> nearest(found.data,
                              found.data + (all.size() > kExactSpacing ? 2000 : found.rows));
  const double farthest = *std::max_element(found.at(0, 1), found.at(found.rows, 1));
  if (farthest == 0) return {0, 0};
  return {median_length(space, nearest, 0, std::ssize(nearest)), length(space, farthest)};
}

double median_distance(const Space& space) {
  const Distances<double> distances(space);
  Ids ids = shuffled_firsts(space, first_equals(space));
  if (std::ssize(ids) > kExactSpacing) ids.resize(kExactSpacing / 4);
  const PointSet points(space, std::move(ids));
  const Index n = points.size(), pairs = n * (n - 1) / 2;
  if (n < 2) return 0;

  // Sampled pairs bracket the median, so that few of the distances need to be kept.
  std::vector<double> sample;
  if (n > 4 * kTileAlignment) {
    const Matrix<double> tile(kTileAlignment, 8);
    for (Index i = 0; i + 2 * kTileAlignment <= n; i += kTileAlignment) {
      distances.tile(points, i, points, i + kTileAlignment, tile);
      for (Index j = 0; j < 8; ++j)
        sample.insert(sample.end(), tile.at(0, j), tile.at(tile.rows, j));
    }
  }
  for (double margin = 1.5 / std::sqrt(n);; margin *= 3) {
    const auto quantile = [&](double share) {
      const auto place = sample.begin() + static_cast<Index>(share * std::ssize(sample));
      std::nth_element(sample.begin(), place, sample.end());
      return *place;
    };
    const bool everything = sample.empty() || margin >= 0.5;
    std::vector<double> found;
    const Index below = collect_pairs(distances, points, n, everything ? 0 : quantile(0.5 - margin),
                                      everything ? kInfinity : quantile(0.5 + margin), found);
    if (below <= (pairs - 1) / 2 && below + std::ssize(found) > pairs / 2) {
      return median_length(space, found, below, pairs);
    }
    if (everything) return kInfinity;
  }
}

}  // namespace krr
