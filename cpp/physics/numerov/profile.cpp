#include "physics/numerov/profile.hpp"

#include "base/lanes.hpp"

namespace krr::numerov {
namespace {

/// Zeros before and after each array, so that a stencil or a whole vector may reach past its ends.
constexpr Index kMargin = 16;

/// A step Δ lies anywhere between two points, which leaves a level open by Δ φ² / 2. Its second
/// difference is Δ at both points, and each takes half. That also covers a kink, which needs 1/12,
/// and gives a spike of one point its whole weight.
constexpr double kBendShare = 0.25;

/// The fourth differences around a step, a kink or a spike alternate in sign, and then their own
/// fourth difference is as large as the sum of its terms' sizes. On a wave of θ radians per step it
/// is about sin⁴(θ / 2) of that sum. Up to this share, or 3.1 points per wave, counts as smooth.
constexpr double kSmoothShare = 0.5;

/// What the excess over that share, summed over three points, is worth. The hardest feature to see
/// is a kink K midway between two points, and this gives it the K / 24 that it needs.
constexpr double kExcessShare = 1.0 / 80;

/// Beyond this many points from its pole, 1 / r² has no excess.
constexpr Index kPoleReach = 5;

KRR_INLINE Vec second_difference(const double* p) {
  return (load(p - 1) + load(p + 1)) - 2 * load(p);
}

/// out[i] = value(i) at the points that are `gap` or more from both ends, and zero nearer to them.
/// Whole vectors from point 1 on are stored, each in one cache line.
template <class Value>
KRR_INLINE void tabulate(double* out, Index points, Index gap, Value value) {
  for (Index i = 1; i < points - 1; i += kLanes) store(out + i, value(i));
  for (Index k = 0; k < gap; ++k) out[k] = out[points - 1 - k] = 0;
  store(out + points - 1, Vec{});
}

/// From the first four heights. Successive slopes fall by factors of 3 and 2 for 1 / r, by more for
/// 1 / r², and by 1.7 and 1.4 for log r. For a resolved potential both factors are near 1, and for
/// a steep exponential they are equal.
bool diverges(const double* s, int inward) {
  const double a = s[inward] - s[0], b = s[2 * inward] - s[inward];
  const double c = s[3 * inward] - s[2 * inward];
  return c != 0 && b / c > 1.3 && a / b > 1.15 * b / c;
}

}  // namespace

Profile::Profile(Index points)
    : points_(points), columns_(Matrix<double>::zeros(points + 2 * kMargin, 4)) {}

double* Profile::column(Index j) const { return columns_.at(kMargin - 1, j); }

void Profile::read(const Potential& potential) {
  double* s = column(0);
  Vec highest{};
  for_lanes(points_ - 2, [&, potential](Index i, auto lanes) {
    const Vec height = potential.heights(i + 1, lanes);
    store(s + i + 1, min(height, splat(kWall)), lanes);
    highest = max(highest, load(s + i + 1, lanes));
  });
  has_barriers_ = any(highest >= 1);
  find_edges();
  find_roughness();
}

void Profile::find_roughness() {
  const double* s = heights();
  double *fourth = column(2), *excess = column(3);
  // Differences that would reach a wall stay zero. That shows a feature beside a wall, and costs
  // a smooth potential only a term of higher order than its error.
  tabulate(fourth, points_, 3, [=](Index i) {
    return (load(s + i - 2) + load(s + i + 2)) - 4 * (load(s + i - 1) + load(s + i + 1)) +
           6 * load(s + i);
  });
  const double unseen = points_ < kFewestPoints ? kWall : 0;
  tabulate(excess, points_, 1, [=](Index i) {
    const double* q = fourth + i;
    const Vec a = load(q - 2), b = load(q - 1), c = load(q), d = load(q + 1), e = load(q + 2);
    const Vec eighth = (a + e) - 4 * (b + d) + 6 * c;
    const Vec sizes = (abs(a) + abs(e)) + 4 * (abs(b) + abs(d)) + 6 * abs(c);
    return max(abs(eighth) - kSmoothShare * sizes, splat(unseen));
  });
  // The excess tells whether there is a feature, but spreads it over eight points, among which φ²
  // varies greatly beside a high step. The second difference tells where it is.
  tabulate(column(1), points_, 2, [=](Index i) {
    const Vec seen =
        kExcessShare * (load(excess + i - 1) + load(excess + i) + load(excess + i + 1));
    return min(min(seen, kBendShare * abs(second_difference(s + i))), splat(kWallForce));
  });
  // A divergence looks rough from nearby, but its place is known, and the ends count its error.
  for (const Edge& edge : ends()) {
    for (Index k = 0; edge.singular && k < kPoleReach; ++k)
      column(1)[edge.point + k * edge.inward] = 0;
  }
}

double Profile::bend(Index i) const {
  return i >= 2 && i < points_ - 2 ? second_difference(heights() + i)[0] : 0;
}

double Profile::jump(Index below) const {
  const double* r = roughness() + below;
  // A step is rough on both sides, even if a point between them holds its mean, and a kink is not.
  // The point beside an end has no roughness of its own.
  const double left = std::max(r[-1], r[0]), right = std::max(r[1], r[2]);
  const double both = below == 1 ? r[1] : below == points_ - 3 ? r[0] : std::min(left, right);
  if (both == kWallForce) return heights()[below + 1] - heights()[below];
  return std::copysign(both / kBendShare, bend(below) - bend(below + 1));
}

void Profile::find_edges() {
  const double* s = heights();
  const Index last = points_ - 2;
  edges_.clear();
  for (const int inward : {1, -1}) {
    const Index first = inward > 0 ? 1 : last;
    edges_.push_back({first, inward, true, last >= 4 && diverges(s + first, inward)});
  }
  for (Index i = 1; has_barriers_ && i < last; ++i) {
    if (s[i] < 1 && s[i + 1] >= 1) edges_.push_back({i, -1, false, false});
    if (s[i] >= 1 && s[i + 1] < 1) edges_.push_back({i + 1, 1, false, false});
  }
}

}  // namespace krr::numerov
