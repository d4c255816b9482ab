#include "physics/numerov/solve.hpp"

#include <string>
#include <vector>

#include "base/errors.hpp"
#include "physics/numerov/orbitals.hpp"
#include "physics/numerov/pack.hpp"

namespace krr::numerov {
namespace {

/// Grid points that one item of a light parallel loop covers.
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

class Batch {
 public:
  Batch(View<double> v, double step, double mass, const States& states)
      : v_(v),
        step_(step),
        scale_(mass * step * step / 6),
        states_(states),
        minima_(v.cols),
        levels_(v.cols * states.n_states) {}

  void solve() {
    each_potential([&](Index p) { minima_[p] = finite_minimum(v_.at(1, p), v_.rows - 2); });
    require_finite();
    // Wide packs are fastest, but must neither leave threads idle nor fill memory with padding.
    const Index share = ceil_div(std::ssize(levels_), team_size());
    const bool long_grid = v_.rows > kLongGrid;
    if (long_grid && share <= 2) {
      shoot_all<Pack<double, 2>>();
    } else if (long_grid || share < 3 * kLanes) {
      shoot_all<Pack<Vec, 1>>();
    } else {
      shoot_all<Pack<Vec, 4>>();
    }
    require_resolved();
    each_potential([&](Index p) { complete(p); });
  }

 private:
  Potential potential(Index p) const { return {v_.at(0, p), v_.rows, minima_[p], scale_}; }

  template <class Body>
  void each_potential(Body body) const {
    parallel_chunks(v_.cols, ceil_div(kPointsPerItem, v_.rows), [&](Index start, Index count) {
      for (Index p = start; p < start + count; ++p) body(p);
    });
  }

  template <class P>
  void shoot_all() {
    parallel_chunks(std::ssize(levels_), P::kWidth, [&](Index start, Index count) {
      typename P::template PerLane<Potential> potentials;
      typename P::template PerLane<Index> states;
      for (Index lane = 0; lane < P::kWidth; ++lane) {
        const Index pair = start + std::min(lane, count - 1);
        potentials[lane] = potential(pair / states_.n_states);
        states[lane] = pair % states_.n_states;
      }
      P pack(potentials);
      std::copy_n(pack.find(states, level_tolerance(v_.rows)).begin(), count, &levels_[start]);
      pack.write(states_.orbitals.col_range(start, count));
      for (Index pair = start; pair < start + count; ++pair) finish(pair);
    });
  }

  void finish(Index pair) const {
    states_.kinetic_energies[pair] =
        finish_orbital(potential(pair / states_.n_states), levels_[pair].value, step_,
                       states_.orbitals.col_range(pair, 1)) /
        scale_;
  }

  /// What needs all the states of a potential.
  void complete(Index p) {
    const Index start = p * states_.n_states;
    Level* levels = &levels_[start];
    for (Index j = 0; j < states_.n_states; ++j) {
      // Equal levels can come out in the wrong order by a rounding error.
      if (j > 0) levels[j].value = std::max(levels[j].value, levels[j - 1].value);
      const auto orbitals = states_.orbitals.col_range(start, j + 1);
      if (separate_orbital(potential(p), {levels, levels + j + 1}, step_, orbitals)) {
        finish(start + j);
      }
      states_.energies[start + j] = minima_[p] + levels[j].value / scale_;
    }
  }

  std::string name(Index p) const {
    return v_.cols > 1 ? "row " + std::to_string(p) + " of v" : "v";
  }

  void require_finite() const {
    for (Index p = 0; p < v_.cols; ++p) {
      if (std::isfinite(minima_[p])) continue;
      Index i = 1;
      while (std::isfinite(v_(i, p))) ++i;
      throw std::invalid_argument("v must be finite between the walls, but " + name(p) + " has " +
                                  (std::isnan(v_(i, p)) ? "NaN" : std::to_string(v_(i, p))) +
                                  " at grid point " + std::to_string(i));
    }
  }

  void require_resolved() const {
    const auto found = std::ranges::find(levels_, Outcome::kUnresolved, &Level::outcome);
    if (found == levels_.end()) return;
    const Index pair = found - levels_.begin();
    throw NumericalError("n_states is " + std::to_string(states_.n_states) + ", but a grid of " +
                         std::to_string(v_.rows) + " points resolves only " +
                         std::to_string(pair % states_.n_states) + " of the states of " +
                         name(pair / states_.n_states) +
                         ": a state needs four points per wavelength where v is lowest. Use a "
                         "finer grid or fewer states");
  }

  View<double> v_;
  double step_, scale_;
  States states_;
  std::vector<double> minima_;
  std::vector<Level> levels_;
};

}  // namespace

void solve(View<double> v, double step, double mass, const States& states) {
  Batch(v, step, mass, states).solve();
}

}  // namespace krr::numerov
