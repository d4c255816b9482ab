#include "physics/dft/atlas.hpp"

#include <mutex>
#include <span>

#include "base/centre.hpp"
#include "base/threads.hpp"
#include "linalg/multiply.hpp"
#include "physics/dft/block.hpp"
#include "physics/dft/newton.hpp"

namespace krr::dft {
namespace {

/// Charts are made anew for each batch if all of them would take more than this. It is small
/// beside any machine's memory, and holds the charts of some hundreds of densities.
constexpr double kCacheBytes = 1 << 27;
/// A minimum with a larger share of negative density lies off the manifold. A chart that
/// follows the tails of its densities moves under 1e-4 at nine minima in ten.
constexpr double kMostRepair = 2e-3;

Matrix<double> gather_columns(View<double> from, std::span<const Index> ids) {
  Matrix<double> to(from.rows, std::ssize(ids));
  for (Index k = 0; k < to.cols; ++k) copy(from.col_range(ids[k], 1), to.col_range(k, 1));
  return to;
}

/// Clips a density at zero and normalises it in the caller's units. Returns the share that moved.
double repair(const View<double> x, const Units& units) {
  Vec positive{}, negative{};
  for_lanes(x.rows, [&](Index i, auto lanes) {
    positive += max(load(x, i, 0, lanes), Vec{});
    negative -= min(load(x, i, 0, lanes), Vec{});
  });
  const double factor = units.total / sum_lanes(positive), rate = factor / units.density;
  generate(x, [=](Index i, Index, auto lanes) { return rate * max(load(x, i, 0, lanes), Vec{}); });
  return sum_lanes(negative) / units.total + std::abs(factor - 1);
}

template <class T>
class AtlasIn final : public Atlas {
 public:
  AtlasIn(const Functional& functional, const Manifold& manifold)
      : functional_(functional),
        manifold_(manifold),
        rows_(copy_as<double>(manifold.densities.t())),
        slots_(global() ? 1 : rows_.rows) {
    double squares = 0, energy = 0;
    for (Index j = 0; j < functional.centres.cols; ++j) {
      const View<double> dipole = functional.dipoles.rounded().col_range(j, 1);
      squares += std::pow(high(functional.coefficients(0, j)), 2);
      if (dipole.rows) squares += dot(dipole, dipole) / std::pow(functional.sigma, 2);
    }
    for (Index j = 0; j < rows_.rows; ++j) energy += std::abs(manifold.energies(0, j)) / rows_.rows;
    // Noise in the gradient enters the energy squared, so float64 can often lead a search whose
    // last evaluation needs double-double. A noise of 1e-5 of T leaves 1e-10, below the gain at
    // which a search stops. The 8 stands for the roundings in each term of the sum.
    const double size = 8 * std::sqrt(squares);
    careful_ = kIsExtended<T> && kEpsilon<double> * size > 1e-5 * energy;
    // The best models are good to about 1e-7 of T, so a gain of 1e-9 is no longer worth a step.
    // The last term is for the rounding of the potential energy, where that of T is smaller.
    tolerances_ = {1e-9 * energy,
                   size * (careful_ ? kEpsilon<T> : kEpsilon<double>)+1e-12 * energy};
    const double width = manifold.directions + 2.0;
    keep_ =
        slots_.size() * width * (8 * grid_size() + sizeof(T) * width * functional.centres.cols) <
        kCacheBytes;
  }

  Index grid_size() const override { return rows_.cols; }

  void search(View<double> potentials, const Units& units, View<double> densities,
              View<double> outcomes) const override {
    std::vector<Ids> groups(slots_.size());
    const Ids anchors =
        global() ? Ids(potentials.cols) : best_densities(potentials, units.potential);
    for (Index p = 0; p < potentials.cols; ++p) groups[anchors[p]].push_back(p);
    std::erase_if(groups, [](const Ids& group) { return group.empty(); });
    parallel_for(std::ssize(groups), [&](Index g) {
      const std::span<const Index> group = groups[g];
      const std::shared_ptr<const Patch> patch = patch_around(anchors[group[0]]);
      parallel_chunks(std::ssize(group), kBlock, [&](Index first, Index count) {
        search_block(*patch, group.subspan(first, count), potentials, units, densities, outcomes);
      });
    });
  }

 private:
  struct Patch {
    Patch(const Functional& functional, View<double> members, View<double> anchors,
          const Manifold& manifold)
        : frame(members, manifold.dimensions, manifold.directions, functional.sigma),
          chart(functional, frame),
          duals(copy_as<double>(frame.axes.t())),
          starts(product<double>(duals, centred<double>(anchors, frame.origin))) {
      scale<double>(1 / (functional.sigma * functional.sigma), starts);
    }
    Frame frame;
    Chart<T> chart;
    Matrix<double> duals;   ///< the axes as rows
    Matrix<double> starts;  ///< the coordinates of the densities that searches start from
  };

  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Patch> patch;
  };

  bool global() const { return manifold_.neighbours >= rows_.rows; }

  /// The training density of least energy, given a column of their potential energies.
  Index least(View<double> potential_energies, double unit) const {
    Index best = 0;
    double lowest = INFINITY;
    for (Index j = 0; j < potential_energies.rows; ++j) {
      const double energy = unit * potential_energies(j) + manifold_.energies(0, j);
      if (energy < lowest) std::tie(lowest, best) = std::pair(energy, j);
    }
    return best;
  }

  Ids best_densities(View<double> potentials, double unit) const {
    Ids best(potentials.cols);
    parallel_chunks(potentials.cols, 4 * kBlock, [&](Index first, Index count) {
      const Matrix<double> energies = product<double>(rows_, potentials.col_range(first, count));
      for (Index p = 0; p < count; ++p) best[first + p] = least(energies.col_range(p, 1), unit);
    });
    return best;
  }

  std::shared_ptr<const Patch> make_patch(Index anchor) const {
    const View<double> all = manifold_.densities, here = all.col_range(anchor, 1);
    if (global()) return std::make_shared<Patch>(functional_, all, all, manifold_);
    const Matrix<double> steps = centred<double>(all, here);
    std::vector<std::pair<double, Index>> order;
    for (Index j = 0; j < all.cols; ++j) {
      order.emplace_back(dot(steps.col_range(j, 1), steps.col_range(j, 1)), j);
    }
    std::sort(order.begin(), order.end());
    Ids nearest(manifold_.neighbours);
    for (Index k = 0; k < manifold_.neighbours; ++k) nearest[k] = order[k].second;
    return std::make_shared<Patch>(functional_, gather_columns(all, nearest), here, manifold_);
  }

  std::shared_ptr<const Patch> patch_around(Index anchor) const {
    if (!keep_ && !global()) return make_patch(anchor);
    Slot& slot = slots_[anchor];
    const std::lock_guard lock(slot.mutex);
    if (!slot.patch) slot.patch = make_patch(anchor);
    return slot.patch;
  }

  void search_block(const Patch& patch, std::span<const Index> ids, View<double> potentials,
                    const Units& units, View<double> densities, View<double> outcomes) const {
    const Index count = std::ssize(ids);
    // One chart takes the potentials in order, so that neither they nor the results need copying.
    const Matrix<double> gathered = gather_columns(potentials, global() ? ids.first(0) : ids);
    const Matrix<double> scattered(gathered.rows, gathered.cols);
    const View<double> v = global() ? potentials.col_range(ids[0], count) : View<double>(gathered);
    const View<double> x = global() ? densities.col_range(ids[0], count) : View<double>(scattered);
    const Matrix<double> forces = product<double>(patch.duals, v);
    scale<double>(units.potential, forces);
    const Matrix<double> energies = product<double>(patch.starts.t(), forces);
    const auto c = Matrix<double>::zeros(ceil_div(count, kLanes) * kLanes, patch.frame.size());
    for (Index k = 0; k < count; ++k) {
      const Index start = least(energies.col_range(k, 1), 1);
      for (Index a = 0; a < c.cols; ++a) c.set(k, a, patch.starts(a, start));
      copy<double, double>(patch.frame.origin, x.col_range(k, 1));
    }
    const Matrix<double> found = descend(patch, forces, c);
    multiply<double>(x, Update::kAdd, patch.frame.axes, c.row_range(0, count).t());
    for (Index k = 0; k < count; ++k) {
      const View<double> density = x.col_range(k, 1), potential = v.col_range(k, 1);
      found.set(k, kRepair, repair(density, units));
      if (!(found(k, kMinimum) > 0 && found(k, kRepair) <= kMostRepair)) {
        const Index best = best_densities(potential, units.potential)[0];
        copy(manifold_.densities.col_range(best, 1), density);
        found.set(k, kMinimum, 0);
        found.set(k, kKinetic, manifold_.energies(0, best));
        found.set(k, kRepair, repair(density, units));
      }
      found.set(k, kPotential, dot(density, potential) * units.potential * units.density);
      if (!global()) copy(density, densities.col_range(ids[k], 1));
      for (Index o = 0; o < kOutcomes; ++o) outcomes.set(o, ids[k], found(k, o));
    }
  }

  /// Moves the rows of `c` to their minima, and returns a row of outcomes for each. `v` has the
  /// potentials' coordinates in its columns.
  Matrix<double> descend(const Patch& patch, View<double> v, const View<double> c) const {
    auto found = Matrix<double>::zeros(c.rows, kOutcomes);
    const auto forces = Matrix<double>::zeros(c.rows, c.cols);
    copy(v.t(), forces.row_range(0, v.cols));
    const View<double> done = found.col_range(kMinimum, 1);
    fill(done.row_range(v.cols, kLanes), 1.0);
    if (careful_) {
      Newton<T, T>(patch.chart, patch.frame, tolerances_).run(forces, c, done);
    } else {
      Newton<double, T>(patch.chart, patch.frame, tolerances_).run(forces, c, done);
    }
    const Matrix<double> gaps(c.rows, 1);
    patch.chart.template evaluate<T>(c, found.col_range(kKinetic, 1), gaps);
    const double reach = std::pow(manifold_.reach / functional_.sigma, 2);
    for (Index k = 0; k < c.rows; ++k) done.set(k, 0, done(k) > 0 && gaps(k) <= reach);
    return found;
  }

  Functional functional_;
  Manifold manifold_;
  Matrix<double> rows_;  ///< the densities, one in each row
  mutable std::vector<Slot> slots_;
  Tolerances tolerances_{};
  bool careful_ = false, keep_ = false;
};

}  // namespace

std::unique_ptr<Atlas> Atlas::make(const Functional& functional, const Manifold& manifold) {
  if (functional.extended) return std::make_unique<AtlasIn<Extended>>(functional, manifold);
  return std::make_unique<AtlasIn<double>>(functional, manifold);
}

}  // namespace krr::dft
