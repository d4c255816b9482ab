#include "physics/numerov/orbitals.hpp"

#include <vector>

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"

namespace krr::numerov {
namespace {

/// Two shots overlap by up to the error of their levels over the gap between them. Levels that
/// could exceed this overlap count as close.
constexpr double kNegligibleOverlap = 1e-11;

/// Removing more than this share of a shot's norm would magnify its error, cumulatively in a band.
constexpr double kLargestRemoval = 1e-6;

/// The relative distance of the last shift of an inverse iteration, and a bound on the others.
/// It is far outside the rounding of a level, and well inside the gap between two bands.
constexpr double kWidestOffset = 1e-7;

/// Removes from `x` its parts along the columns of `others`, whose squared norms are 1 / step.
void project_out(View<double> others, double step, View<double> x) {
  for (Index j = 0; j < others.cols; ++j) {
    const auto other = others.col_range(j, 1);
    add_multiple(-step * dot(other, x), other, x);
  }
}

/// (H - shift)⁻¹, factorised by the same march as a shot, and as accurate on a fine grid.
class Resolvent {
 public:
  Resolvent(const Potential& potential, double shift)
      : ratios_(potential.points), g_(potential.points), partial_(potential.points) {
    March<double> march;
    for (Index i = 1; i < potential.points - 1; ++i) {
      const Point point(potential[i], shift);
      g_[i] = point.g;
      ratios_[i] = point.g > 0 ? march.cross(point) : (march = {}, 0);
    }
  }

  /// In place. With w = g x + b, (H - shift) x = b is Numerov's equation with a source 12 b / g.
  void apply(double* b) {
    const Index last = std::ssize(g_) - 2;
    double carried = 0;
    for (Index i = 1; i <= last; ++i) {
      partial_[i] = g_[i] > 0 ? carried + 12 * b[i] / g_[i] : 0;
      carried = partial_[i] * (ratios_[i] * g_[i]);
    }
    double w = 0;
    for (Index i = last; i > 0; --i) {
      w = (partial_[i] + w) * (ratios_[i] * g_[i]);
      b[i] = g_[i] > 0 ? (w - b[i]) / g_[i] : 0;
    }
  }

 private:
  std::vector<double> ratios_, g_, partial_;
};

/// Inverse iteration for an orbital at `level` that is orthogonal to `others`.
void iterate(const Potential& potential, double level, View<double> others, double step,
             View<double> x) {
  // Noise where the particle is forbidden would outweigh the true tails, and decide their sign.
  fill(x, 0);
  for (Index i = 1; i < x.rows - 1; ++i) {
    if (potential[i] < level) x.data[i] = uniform(others.cols, i) - 0.5;
  }
  project_out(others, step, x);

  // Returns about ‖(H - shift) x‖ / ‖x‖. A shift below the level favours it over those above, and
  // those below are projected out.
  const auto refine = [&](double offset, int iterations) {
    Resolvent resolvent(potential, level - offset);
    for (int iteration = 0; iteration < iterations; ++iteration) {
      check_interrupt();
      scale(1 / std::sqrt(dot(x, x)), x);
      resolvent.apply(x.data);
      project_out(others, step, x);
    }
    return 1 / std::sqrt(dot(x, x));
  };
  // A shift outside the rounding error magnifies equal levels equally. In a dense band, what is
  // left for the last members can lie a little lower, so the shift moves down until it is found.
  // A level may be off by its tolerance, so four times that is safely outside. A residual of a few
  // offsets shows that the iterate belongs to this level.
  double offset = 4 * level_tolerance(x.rows) * level;
  while (!(refine(offset, 2) < 4 * offset)) {
    offset *= 2;
    if (offset > kWidestOffset * level) {
      throw NumericalError(
          "the orbitals of nearly equal levels could not be separated: solve each well on its own");
    }
  }
  // Large projections hand on the errors of earlier orbitals, magnified. A distant shift damps
  // those, and treats the whole band alike, so that it leaves almost nothing to project out.
  refine(kWidestOffset * level, 1);
}

}  // namespace

Averages finish_orbital(const Profile& profile, double level, double step, View<double> orbital) {
  const double *s = profile.heights(), *roughness = profile.roughness();
  double* phi = orbital.data;
  phi[0] = phi[orbital.rows - 1] = 0;
  if (profile.has_barriers()) {
    for_lanes(orbital.rows - 2, [=](Index i, auto lanes) {
      store(phi + i + 1, select(load(s + i + 1) < 1, load(phi + i + 1, lanes), Vec{}), lanes);
    });
  }
  // Summing (e - s) φ², and not E - ∫ n v, keeps a large offset of v from cancelling. The four sums
  // share a pass because each alone would only wait for its previous term.
  Vec norm{}, kinetic{}, changes{}, rough{};
  for_lanes(orbital.rows - 2, [&](Index i, auto lanes) {
    const Vec value = load(phi + i + 1, lanes), square = value * value;
    const Vec above = level - load(s + i + 1);
    const Vec change = mul_add(load(s + i) - level, load(phi + i, lanes), above * value);
    norm = mul_add(value, value, norm);
    kinetic = mul_add(square, above, kinetic);
    changes = mul_add(change, change, changes);
    rough = mul_add(square, load(roughness + i + 1), rough);
  });
  const double last = (s[orbital.rows - 2] - level) * phi[orbital.rows - 2];
  const double total = sum_lanes(norm);
  const double factor = 1 / std::sqrt(step * total);
  const double* first =
      std::find_if(phi, phi + orbital.rows - 1, [=](double value) { return value * factor != 0; });
  scale(std::copysign(factor, *first), orbital.row_range(1, orbital.rows - 2));
  return {sum_lanes(kinetic) / total, (sum_lanes(changes) + last * last) / total,
          sum_lanes(rough) / total};
}

bool separate_orbital(const Potential& potential, std::span<const Level> levels, double step,
                      View<double> orbitals) {
  const Index last = std::ssize(levels) - 1;
  const Level level = levels[last];
  const double close = level.value * level_tolerance(potential.points) / kNegligibleOverlap;
  Index first = last;
  while (first > 0 && levels[first - 1].value > level.value - close) --first;
  const auto others = orbitals.col_range(first, last - first), x = orbitals.col_range(last, 1);
  if (level.outcome == Outcome::kMatched) {
    if (first == last) return false;
    check_interrupt();
    project_out(others, step, x);
    if (step * dot(x, x) > 1 - kLargestRemoval) return true;
  }
  iterate(potential, level.value, others, step, x);
  return true;
}

}  // namespace krr::numerov
