#include "kernels/twins.hpp"

#include <span>

#include "base/lanes.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"

namespace krr {
namespace {

/// Neighbours are sought within cells of at most this many points. A set of twins is far smaller.
constexpr Index kCell = 192;

/// Up to this many features, each counts by its own range, so that their units do not matter. More
/// are mostly values on one grid, whose tails hold nothing but rounding errors.
constexpr Index kMostRanges = 64;

/// A set is judged by its tightness: its longest link over the distance to the nearest other point.
/// Below the first value it is what rounding to six digits leaves. Above the second it is never
/// taken for twins, since a neighbour that far off no longer gives the label away.
constexpr double kRounding = 2e-6, kLoosest = 0.03;

std::vector<std::pair<double, Index>> sorted_by_hash(const Space& space, const Ids& ids) {
  const Index d = space.features();
  std::vector<std::pair<double, Index>> keyed(ids.size());
  parallel_chunks(std::ssize(ids), ceil_div(20000, d), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      std::uint64_t hash = 0;
      for (Index k = 0; k < d; ++k) {
        const double value = space.point(ids[i])[k] + 0.0;  // -0 and 0 are the same point.
        std::uint64_t bits;
        std::memcpy(&bits, &value, sizeof bits);
        hash = (hash ^ bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15 + 1;
      }
      keyed[i] = {uniform(0, hash), ids[i]};
    }
  });
  std::ranges::sort(keyed);
  return keyed;
}

/// The points in the Euclidean norm in which twins are judged.
Space judging_space(const Space& space) {
  Space judged{Kernel::kGaussian, space.scales, space.points, space.more};
  const Index d = space.features();
  if (d > kMostRanges) return judged;
  std::vector<double> low(d, INFINITY), high(d, -INFINITY);
  for (Index id = 0; id < space.size(); ++id) {
    const double* x = space.point(id);
    for (Index k = 0; k < d; ++k)
      low[k] = std::min(low[k], x[k]), high[k] = std::max(high[k], x[k]);
  }
  judged.scales.resize(d);
  for (Index k = 0; k < d; ++k) {
    // A feature that varies only in its last few bits is constant.
    const double size = std::max({-low[k], high[k], 1e-100}), range = high[k] - low[k];
    judged.scales[k] = range > 1e-14 * size ? std::max(range, 1e-100) : size;
  }
  return judged;
}

/// Halves the points along random directions, each time at the widest gap near the middle, which
/// hardly ever falls between twins.
void divide(const Space& space, std::span<Index> ids, Index depth,
            std::vector<std::span<Index>>& cells) {
  const Index n = std::ssize(ids), d = space.features();
  if (n <= kCell) return cells.push_back(ids);
  const Matrix<double> direction(d, 1);
  for (Index k = 0; k < d; ++k) {
    direction.set(k, 0, probe(depth, k) / (space.scales.empty() ? 1 : space.scales[k]));
  }
  std::vector<std::pair<double, Index>> keyed(n);
  for (Index i = 0; i < n; ++i) keyed[i] = {dot<double>(direction, space.column(ids[i])), ids[i]};
  const auto begin = keyed.begin() + n / 2 - kCell / 8, end = begin + kCell / 4;
  const auto before = [](const auto& a, const auto& b) { return a.first < b.first; };
  std::nth_element(keyed.begin(), begin, keyed.end(), before);
  std::partial_sort(begin, end, keyed.end(), before);
  auto cut = begin + 1;
  for (auto at = cut; at < end; ++at) {
    if (at->first - at[-1].first > cut->first - cut[-1].first) cut = at;
  }
  for (Index i = 0; i < n; ++i) ids[i] = keyed[i].second;
  check_interrupt();
  divide(space, ids.first(cut - keyed.begin()), depth + 1, cells);
  divide(space, ids.subspan(cut - keyed.begin()), depth + 1, cells);
}

struct Link {
  double square;
  Index a, b;
};

/// The minimum spanning tree by Prim's method, shortest link first.
std::vector<Link> spanning_tree(const View<double> squares) {
  const Index n = squares.rows;
  // A point in the tree gets an infinite handicap, so that the loops need no branches.
  const auto state = Matrix<double>::zeros(n, 3);
  const View<double> nearest = state.col_range(0, 1), source = state.col_range(1, 1),
                     handicap = state.col_range(2, 1);
  fill(nearest, INFINITY);
  std::vector<Link> links;
  for (Index last = 0; std::ssize(links) < n - 1;) {
    handicap.set(last, 0, INFINITY);
    nearest.set(last, 0, INFINITY);
    Vec least = splat(double{INFINITY});
    for_lanes(n, [&](Index i, auto lanes) {
      const Vec square =
          min(load(squares, i, last, lanes), splat(1e300)) + load(handicap, i, 0, lanes);
      const Vec old = load(nearest, i, 0, lanes);
      store(source, i, 0, select(square < old, splat(last), load(source, i, 0, lanes)), lanes);
      store(nearest, i, 0, min(square, old), lanes);
      if (lanes == kLanes) least = min(least, min(square, old));
    });
    double shortest = *std::min_element(nearest.data + (n - 1) / kLanes * kLanes, nearest.data + n);
    for (int lane = 0; lane < kLanes; ++lane) shortest = std::min(shortest, least[lane]);
    last = std::find(nearest.data, nearest.data + n, shortest) - nearest.data;
    links.push_back({shortest, static_cast<Index>(source(last)), last});
  }
  std::ranges::sort(links, {}, &Link::square);
  return links;
}

struct Candidate {
  double tightness;
  Ids members;
};

/// The sets of single linkage that could be twins, among `total` distinct points in all.
std::vector<Candidate> candidates(const Distances<double>& distances, std::span<Index> ids,
                                  Index total) {
  const PointSet points(distances.space(), Ids(ids.begin(), ids.end()));
  const Index n = points.size();
  const Matrix<double> squares(n, n);
  distances.tile(points, 0, points, 0, squares);
  // Each set is a ring of `next`, and is described at its owner.
  Ids owner = id_range(0, n), next = owner, sizes(n, 1);
  std::vector<double> longest(n);
  std::vector<Candidate> found;
  const auto each = [&](Index set, auto visit) {
    for (Index k = 0, i = set; k < sizes[set]; ++k, i = next[i]) visit(i);
  };
  for (const Link& link : spanning_tree(squares)) {
    Index a = owner[link.a], b = owner[link.b];
    for (const Index set : {a, b}) {
      // Copies come a few to a set, in many sets. Clusters are few and large: the model is meant
      // to tell their members apart, unless only rounding does.
      const double size = sizes[set];
      if (size < 2 || size * size > 2 * total) continue;
      const double ratio = link.square > 0 ? std::sqrt(longest[set] / link.square) : 0;
      // The more members, the likelier a cluster: a set of ten must be a hundred times tighter.
      if (ratio > std::max(kLoosest / std::pow(size / 2, 3), kRounding)) continue;
      found.push_back({ratio <= kRounding ? 0 : ratio, {}});
      each(set, [&](Index i) { found.back().members.push_back(ids[i]); });
    }
    if (sizes[a] < sizes[b]) std::swap(a, b);
    each(b, [&](Index i) { owner[i] = a; });
    std::swap(next[a], next[b]);
    sizes[a] += sizes[b];
    longest[a] = link.square;
  }
  return found;
}

}  // namespace

Ids first_equals(const Space& space) {
  Ids firsts(space.size());
  Index first = -1;
  for (const auto& [hash, id] : sorted_by_hash(space, id_range(0, space.size()))) {
    const double* point = space.point(id);
    if (first < 0 || !std::equal(point, point + space.features(), space.point(first))) first = id;
    firsts[id] = first;
  }
  return firsts;
}

Ids shuffled_firsts(const Space& space, const Ids& firsts) {
  Ids ids;
  for (Index id = 0; id < space.size(); ++id) {
    if (firsts[id] == id) ids.push_back(id);
  }
  for (Index i = 0; const auto& [hash, id] : sorted_by_hash(space, ids)) ids[i++] = id;
  return ids;
}

Ids first_twins(const Space& space) {
  Ids firsts = first_equals(space), ids;
  for (Index id = 0; id < space.size(); ++id) {
    if (firsts[id] == id) ids.push_back(id);
  }
  const Distances<double> distances(judging_space(space));
  std::vector<std::span<Index>> cells;
  divide(distances.space(), ids, 0, cells);
  std::vector<std::vector<Candidate>> found(cells.size());
  parallel_for(std::ssize(cells),
               [&](Index k) { found[k] = candidates(distances, cells[k], std::ssize(ids)); });
  std::vector<Candidate> all;
  for (auto& some : found) std::ranges::move(some, std::back_inserter(all));
  std::ranges::sort(all, {}, &Candidate::tightness);

  // Among n random points on a line, where chance does most, 2 n t pairs are as tight as t. The
  // k tightest sets are twins if chance would give far fewer: a hundredth for one set, and up to an
  // eighth of them for many.
  Index count = std::ssize(all);
  while (count > 0 &&
         2 * std::ssize(ids) * all[count - 1].tightness > count * count / (8.0 * count + 92))
    --count;
  Ids lowest = id_range(0, space.size());
  for (const Candidate& set : std::span(all).first(count)) {
    const Index first = std::ranges::min(set.members);  // Sets are nested or apart.
    for (const Index id : set.members) lowest[id] = std::min(lowest[id], first);
  }
  for (Index& first : firsts) first = lowest[first];
  return firsts;
}

}  // namespace krr
