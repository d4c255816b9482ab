#include "physics/numerov/quality.hpp"

#include <algorithm>

namespace krr::numerov {
namespace {

/// The leading terms fall short by up to a fifth on a grid that only just passes. The parts for the
/// samples and for high barriers are worst cases already, and take no margin.
constexpr double kMargin = 1.5;

/// The ends can cancel the rest of the recurrence's error, as in a uniform field. What is left is
/// of higher order: at least this share of their sizes, and more for a short wave.
constexpr double kUncancelled = 0.005;

/// The polynomial through the first six points, on the wall. With four points its own error would
/// outweigh that of a smooth potential on a coarse grid.
constexpr double kToWall[] = {6, -15, 20, -15, 6, -1};

/// A state is bound if the walls raise it by less than this share of the spacing of the levels.
constexpr double kNoticeable = 1e-3;

/// How far the walls raise a level, for Σφ² = 1. As a wall recedes, its force falls like
/// exp(-2κx). Where the particle is allowed it does not fall, and acts over the length of the grid.
double squeeze(const Profile& profile, double level, const double* phi) {
  double sum = 0;
  for (const Edge& edge : profile.edges()) {
    // The origin of a radial problem is part of the potential: there is nothing beyond it.
    if (edge.singular) continue;
    const double decay = std::sqrt(12 * std::max(profile.heights()[edge.point] - level, 0.0));
    const double value = phi[edge.point];
    sum += kWallForce * value * value / std::max(2 * decay, 1.0 / profile.points());
  }
  return sum;
}

}  // namespace

Quality assess(const Profile& profile, Index state, double level, const Averages& averages,
               double step, const double* phi) {
  const double *s = profile.heights(), *roughness = profile.roughness();
  const Index points = profile.points();
  const auto u = [=](Index i) { return (s[i] - level) * phi[i]; };

  double slopes = 0, missing = 0, barriers = 0;
  for (const auto [i, inward, end, singular] : profile.edges()) {
    if (!end) {
      barriers += (kWallForce - roughness[i]) * phi[i] * phi[i];
    } else if (points >= std::ssize(kToWall) + 2) {
      double on_wall = 0;
      for (int k = 0; k < std::ssize(kToWall); ++k) on_wall += kToWall[k] * u(i + k * inward);
      missing += std::abs(on_wall * phi[i]) / 12;
      // A parabola gives the slope of s on the wall. High barriers have been counted already.
      const auto height = [&, end = i, step = inward](int k) {
        return std::min(s[end + k * step], 1.0);
      };
      slopes += (4 * height(1) - 2.5 * height(0) - 1.5 * height(2)) * phi[i] * phi[i] / 120;
    }
  }
  const double bulk = averages.changes / 20, ends = step * slopes;
  const double recurrence =
      std::abs(ends - bulk) + (kUncancelled + level) * (std::abs(ends) + bulk);
  const double error =
      kMargin * (recurrence + step * missing) + averages.roughness + step * barriers;
  // The semiclassical spacing of the levels, which is exact high in any single well.
  const double spacing = 2 * averages.kinetic / (state + 1);
  return {error + level_tolerance(points) * level,
          step * squeeze(profile, level, phi) < kNoticeable * spacing};
}

}  // namespace krr::numerov
