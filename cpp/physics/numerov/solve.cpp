#include "physics/numerov/solve.hpp"

#include <cstdio>

#include "base/errors.hpp"
#include "physics/numerov/batch.hpp"
#include "physics/numerov/resample.hpp"

namespace krr::numerov {
namespace {

/// A recommended grid meets the tolerance this many times over on the resampled potential. The true
/// one can differ: a well that shows on two points may be little over one step wide, or three.
constexpr double kHeadroom = 3;

/// With an error above this share, the core of a divergence lies inside the first step. A screened
/// charge is larger there than any sample shows, and gets this factor of extra points.
constexpr double kBlindShare = 0.1, kBlindFactor = 4;

/// A handful of samples shows no shape to refine. This many suit a few states of most potentials.
constexpr Index kAmplePoints = 4097;

/// Trial grids stop at this many orbital values, which take 64 MiB.
constexpr Index kLargestTrial = 1 << 23;

/// Batch::worst_share for the resampled potential.
double try_grid(const Profile& profile, Index points, Index n_states) {
  const Matrix<double> values(n_states, 3), orbitals(points, n_states);
  const auto bound = std::make_unique<bool[]>(n_states);
  const States states{n_states,        values.at(0, 0), values.at(0, 1),
                      values.at(0, 2), bound.get(),     orbitals};
  // Heights are the energies of a mass of 6, with the profile's step as the unit of length.
  const double step = (profile.points() - 1.0) / (points - 1);
  return Batch(resample(profile, points), step, 6, states).worst_share(0);
}

/// Halves the step until every potential passes. No formula would do: on a grid that is far too
/// coarse, neither the error nor the kinetic energy that it is measured by is near its true value.
double enough_points(const Batch& batch, Index count, Index n_states, double tolerance) {
  const double target = tolerance / kHeadroom;
  Profile profile(batch.potential(0).points);
  Index points = 2 * profile.points() - 1;
  double enough = profile.points() < kFewestPoints ? kAmplePoints : points;
  for (Index p = 0; p < count; ++p) {
    double share = batch.worst_share(p);
    if (share < target) continue;
    profile.read(batch.potential(p));
    const bool blind = share > kBlindShare && std::ranges::any_of(profile.ends(), &Edge::singular);
    Index tried = profile.points();
    // The finest grid so far is tried first, so most rows of a batch take a single trial.
    for (Index next = points; !(share < target) && next * n_states <= kLargestTrial;
         next = 2 * next - 1) {
      points = tried = next;
      share = try_grid(profile, points, n_states);
    }
    // Past the last trial, count on first order only, from an error of at most the kinetic energy.
    const double beyond = std::max(1.0, std::min(1.0, share) / target);
    enough = std::max(enough, (tried - 1) * beyond * (blind ? kBlindFactor : 1) + 1);
  }
  return std::ceil(enough);
}

std::string printed(const char* format, double value) {
  char text[32];
  std::snprintf(text, sizeof text, format, value);
  return text;
}

}  // namespace

void solve(View<double> v, double step, double mass, double tolerance, const States& states) {
  const Batch batch(v, step, mass, states);
  Index worst = 0;
  for (Index p = 1; p < v.cols; ++p) {
    if (batch.worst_share(p) > batch.worst_share(worst)) worst = p;
  }
  if (batch.worst_share(worst) < tolerance) return;

  const std::string fault =
      batch.resolved(worst) < states.n_states
          ? "n_states is " + std::to_string(states.n_states) + ", but the grid resolves only " +
                std::to_string(batch.resolved(worst)) + " of the states of " + batch.name(worst) +
                ": a state needs four grid steps per wavelength where v is lowest"
          : "the grid is too coarse for " + batch.name(worst) + ": a level may be off by " +
                printed("%.1f%%", 100 * batch.worst_share(worst)) +
                " of its kinetic energy, and the limit is " + printed("%g%%", 100 * tolerance);
  const double points = enough_points(batch, v.cols, states.n_states, tolerance);
  throw NumericalError(fault + ". Use " + printed("%.0f", points) +
                       " points between the same walls");
}

}  // namespace krr::numerov
