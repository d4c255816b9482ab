// How the kernel matrix of Frames depends on the slots of its terms, in float64 and across threads.
#pragma once

#include "physics/molecules/packs.hpp"

namespace krr::molecules {

/// The derivative of half the sum of weights(i, j) K(i, j) by each slot, as a column. Only sums
/// over the slots that the symmetries exchange have a meaning.
Matrix<double> slot_derivatives(const Fragments& kernel, double sigma, const Runs& runs,
                                View<double> weights);

/// The derivative of K z along each column of `moves`, which treats such slots alike.
void vary_product(const Fragments& kernel, double sigma, const Runs& runs, View<double> z,
                  View<double> moves, View<double> out);

/// By the power of each feature: its derivative, and then that of the logarithm of its slope.
class PowerRates {
 public:
  PowerRates(const Fragments& kernel, const Runs& runs)
      : each_(2 * kernel.features()), rates_(kLanes, each_ * ceil_div(runs.count(), kLanes)) {
    constexpr double step = 1e-5;  // The closed form cancels at small powers.
    for (Index run = 0; run < whole_vectors(runs.count()); ++run) {
      for (Index f = 0; const Fragment& term : kernel.terms) {
        for (Index k = 0; k < std::ssize(term.pairs); ++k, ++f) {
          const Index p = k % term.size(), at = run / kLanes * each_ + 2 * f;
          const double log =
              runs.single(run)[runs.layout.logs + term.pairs[k]][0] - term.log_lengths[p];
          const double rise =
              stretch(log, term.powers[p] + step) - stretch(log, term.powers[p] - step);
          rates_.set(run % kLanes, at, term.scales[p] * rise / (2 * step));
          rates_.set(run % kLanes, at + 1, -log);
        }
      }
    }
  }

  Pack pack(Index k) const { return {rates_.at(0, k * each_)}; }
  Single single(Index run) const { return {pack(run / kLanes).data + run % kLanes}; }

 private:
  Index each_;
  Matrix<double> rates_;
};

}  // namespace krr::molecules
