#include "physics/numerov/batch.hpp"

#include <optional>
#include <stdexcept>

#include "physics/numerov/orbitals.hpp"
#include "physics/numerov/pack.hpp"
#include "physics/numerov/quality.hpp"

namespace krr::numerov {
namespace {

/// Grid points that one item of a light parallel loop covers, to outweigh handing it out.
constexpr Index kPointsPerItem = 1 << 16;

/// Beyond this many points, a wide pack is too large for any cache.
constexpr Index kLongGrid = 1 << 15;

/// The least of `count` values, or NaN if one is not finite.
double finite_minimum(const double* values, Index count) {
  Vec least = splat(values[0]), zeros{};
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    least = min(least, load(values + i));
    zeros += 0 * load(values + i);
  }
  double result = least[0];
  for (int lane = 1; lane < kLanes; ++lane) result = std::min(result, least[lane]);
  for (; i < count; ++i) result = std::min(result, values[i]) + 0 * values[i];
  return result + sum_lanes(zeros);
}

}  // namespace

template <class Body>
void Batch::each_potential(Body body) const {
  parallel_chunks(v_.cols, ceil_div(kPointsPerItem, v_.rows), [&](Index start, Index count) {
    for (Index p = start; p < start + count; ++p) body(p);
  });
}

template <class P>
void Batch::shoot_all() {
  parallel_chunks(std::ssize(levels_), P::kWidth, [&](Index start, Index count) {
    typename P::template PerLane<Potential> potentials;
    typename P::template PerLane<Index> states;
    for (Index lane = 0; lane < P::kWidth; ++lane) {
      const Index pair = start + std::min(lane, count - 1);
      potentials[lane] = potential(pair / states_.n_states);
      states[lane] = pair % states_.n_states;
    }
    P pack(potentials, states_.orbitals.col_range(start, count));
    std::copy_n(pack.find(states, level_tolerance(v_.rows)).begin(), count, &levels_[start]);
    pack.write();
    Profile profile(v_.rows);
    for (Index lane = 0; lane < count; ++lane) {
      if (lane == 0 || states[lane] == 0) profile.read(potentials[lane]);
      finish(start + lane, profile);
    }
  });
}

void Batch::finish(Index pair, const Profile& profile) {
  const double level = levels_[pair].value;
  const auto orbital = states_.orbitals.col_range(pair, 1);
  const auto averages = finish_orbital(profile, level, step_, orbital);
  const auto quality =
      assess(profile, pair % states_.n_states, level, averages, step_, orbital.data);
  states_.kinetic_energies[pair] = averages.kinetic / scale_;
  states_.errors[pair] = quality.error / scale_;
  states_.bound[pair] = quality.bound;
  shares_[pair] = quality.error / averages.kinetic;
}

/// What needs all the states of a potential.
void Batch::complete(Index p) {
  const Index start = p * states_.n_states;
  Level* levels = &levels_[start];
  std::optional<Profile> profile;
  for (Index j = 0; j < states_.n_states; ++j) {
    // Equal levels can come out in the wrong order by a rounding error.
    if (j > 0) levels[j].value = std::max(levels[j].value, levels[j - 1].value);
    const auto orbitals = states_.orbitals.col_range(start, j + 1);
    if (separate_orbital(potential(p), {levels, levels + j + 1}, step_, orbitals)) {
      if (!profile) profile.emplace(v_.rows).read(potential(p));
      finish(start + j, *profile);
    }
    states_.energies[start + j] = minima_[p] + levels[j].value / scale_;
    // The rounding of that sum is no fault of the grid, so it stays out of the share.
    states_.errors[start + j] += std::numeric_limits<double>::epsilon() * std::abs(minima_[p]);
  }
}

std::string Batch::name(Index p) const {
  return v_.cols > 1 ? "row " + std::to_string(p) + " of v" : "v";
}

void Batch::require_finite() const {
  for (Index p = 0; p < v_.cols; ++p) {
    if (std::isfinite(minima_[p])) continue;
    Index i = 1;
    while (std::isfinite(v_(i, p))) ++i;
    throw std::invalid_argument("v must be finite between the walls, but " + name(p) + " has " +
                                (std::isnan(v_(i, p)) ? "NaN" : std::to_string(v_(i, p))) +
                                " at grid point " + std::to_string(i));
  }
}

Batch::Batch(View<double> v, double step, double mass, const States& states)
    : v_(v),
      step_(step),
      scale_(mass * step * step / 6),
      states_(states),
      minima_(v.cols),
      levels_(v.cols * states.n_states),
      shares_(levels_.size()) {
  each_potential([&](Index p) { minima_[p] = finite_minimum(v_.at(1, p), v_.rows - 2); });
  require_finite();
  // Wide packs are fastest, but must neither leave threads idle nor fill memory with padding.
  // One of four vectors is taken once a thread can fill three of them.
  const Index share = ceil_div(std::ssize(levels_), team_size());
  const bool long_grid = v_.rows > kLongGrid;
  if (long_grid && share <= 2) {
    shoot_all<Pack<double, 2>>();
  } else if (long_grid || share < 3 * kLanes) {
    shoot_all<Pack<Vec, 1>>();
  } else {
    shoot_all<Pack<Vec, 4>>();
  }
  each_potential([&](Index p) {
    if (resolved(p) == states_.n_states) complete(p);
  });
}

Index Batch::resolved(Index p) const {
  const auto levels = std::span(levels_).subspan(p * states_.n_states, states_.n_states);
  return std::ranges::find(levels, Outcome::kUnresolved, &Level::outcome) - levels.begin();
}

double Batch::worst_share(Index p) const {
  if (resolved(p) < states_.n_states) return INFINITY;
  return std::ranges::max(std::span(shares_).subspan(p * states_.n_states, states_.n_states));
}

}  // namespace krr::numerov
