// Orbital-free ground states: minimises T(x) + v . x near the training densities.
//
// It needs finite potentials on the grid of the functional, and at least one training density. It
// guarantees for each potential a density that is not negative and has the given sum, whether or
// not a minimum was found. A minimum is local, and is one of the model on a chart: how far it is
// from the true ground state is for the caller to judge. Results do not depend on the number of
// threads, and several threads may search at once.
#pragma once

#include <memory>

#include "physics/dft/chart.hpp"

namespace krr::dft {

/// Training densities of one particle number, one in each column, and how to chart them.
struct Manifold {
  View<double> densities;
  View<double> energies;  ///< kinetic, 1 by densities
  Index neighbours;       ///< in a chart; if that is all of them, one chart serves everywhere
  Index dimensions, directions;  ///< of its Frame
  double reach;                  ///< a minimum further than this from every centre does not count
};

struct Units {
  double potential, density;  ///< what turns the caller's arrays into v and x
  double total;               ///< the sum of each x
};

/// What is reported for each potential, beside its density.
enum Outcome : Index {
  kKinetic,
  kPotential,
  kMinimum,  ///< one if the search ended in a minimum; else zero, and the rest describe the best
             ///< training density
  kRepair,   ///< the share of the density that clipping and normalising then moved
  kOutcomes
};

/// It refers to the arrays of its arguments, and keeps the charts that it has made.
class Atlas {
 public:
  static std::unique_ptr<Atlas> make(const Functional& functional, const Manifold& manifold);
  virtual ~Atlas() = default;

  virtual Index grid_size() const = 0;

  /// Each search starts at the training density of least energy, and stays on the chart of its
  /// neighbours. The densities come back non-negative and normalised. `outcomes` is kOutcomes by
  /// potentials.
  virtual void search(View<double> potentials, const Units& units, View<double> densities,
                      View<double> outcomes) const = 0;
};

}  // namespace krr::dft
