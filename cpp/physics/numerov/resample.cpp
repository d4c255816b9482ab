#include "physics/numerov/resample.hpp"

namespace krr::numerov {
namespace {

/// This many steps from its pole, a plain cubic follows 1 / r to a part in ten thousand.
constexpr double kNearPole = 8;

/// The polynomial through value(first) ... value(first + count - 1), at x.
template <class Value>
double interpolate(Index first, Index count, double x, Value value) {
  double sum = 0;
  for (Index i = first; i < first + count; ++i) {
    double term = value(i);
    for (Index j = first; j < first + count; ++j) {
      if (j != i) term *= (x - j) / (i - j);
    }
    sum += term;
  }
  return sum;
}

/// At x steps from the left wall.
double height_at(const Profile& profile, double x) {
  const double* s = profile.heights();
  const Index last = profile.points() - 2, count = std::min<Index>(4, last);
  if (last == 1) return s[1];
  const Index below = std::clamp<Index>(x, 1, last - 1);
  const Index first = std::clamp<Index>(below - 1, 1, last - count + 1);
  for (const Edge& edge : profile.ends()) {
    const double pole = edge.point - edge.inward, distance = std::abs(x - pole);
    if (!edge.singular || distance > kNearPole) continue;
    // r² v is a polynomial for a Coulomb term and a centrifugal one together. The latter may show
    // in nothing else on a coarse grid. It is kept from turning into a bottomless attraction.
    const auto tamed = [&](Index i) { return s[i] * (i - pole) * (i - pole); };
    const double at_pole = std::min(interpolate(first, count, pole, tamed), 0.0);
    const double lifted = at_pole * std::max(1 - distance, 0.0);
    return (interpolate(first, count, x, tamed) - lifted) / (distance * distance);
  }
  // A jump goes midway between its points. If it is all of their difference, they share the step.
  const double jump = profile.jump(below), part = std::clamp(x - below, 0.0, 1.0);
  if (jump != 0 && jump == s[below + 1] - s[below]) return s[below + (part > 0.5)];
  // A cubic would dig a deep well at the foot of a steep rise. A parabola dips by an eighth of its
  // bend, and twice that is let through.
  const double bend = std::min(std::abs(profile.bend(below)), std::abs(profile.bend(below + 1)));
  const double smooth = std::max(interpolate(first, count, x, [=](Index i) { return s[i]; }),
                                 std::min(s[below], s[below + 1]) - bend / 4);
  return smooth + jump * ((part > 0.5) - part);
}

}  // namespace

Matrix<double> resample(const Profile& profile, Index points) {
  auto heights = Matrix<double>::zeros(points, 1);
  const double stride = (profile.points() - 1.0) / (points - 1);
  for (Index i = 1; i < points - 1; ++i) heights.set(i, 0, height_at(profile, i * stride));
  return heights;
}

}  // namespace krr::numerov
