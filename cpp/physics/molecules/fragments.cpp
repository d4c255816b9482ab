#include "physics/molecules/fragments.hpp"

#include <cmath>
#include <stdexcept>

namespace krr::molecules {
namespace {

void require(bool holds) {
  if (!holds) throw std::invalid_argument("the terms of the force field do not fit its atoms");
}

bool all_below(const auto& numbers, Index end) {
  return std::ranges::all_of(numbers, [=](Index k) { return 0 <= k && k < end; });
}

void check(const Fragment& term, Index pairs) {
  const Index size = term.size();
  require(size > 0 && std::ssize(term.scales) == size && std::ssize(term.powers) == size);
  require(term.pairs.size() % size == 0 && term.symmetries.size() % size == 0 && term.views() > 0);
  require(all_below(term.pairs, pairs) && all_below(term.symmetries, size));
}

}  // namespace

double stretch(double log_ratio, double power) {
  return power == 0 ? log_ratio : -std::expm1(-power * log_ratio) / power;
}

Fragments::Fragments(Index n_atoms, std::vector<std::array<Index, 2>> pair_ends,
                     std::vector<Fragment> all)
    : atoms(n_atoms), ends(std::move(pair_ends)), terms(std::move(all)) {
  require(!terms.empty());
  for (const auto& pair : ends) require(all_below(pair, atoms) && pair[0] != pair[1]);
  for (const Fragment& term : terms) {
    check(term, pairs());
    first.push_back(features());
    first_slot.push_back(slots);
    std::vector<int>& places = viewed.emplace_back();
    for (Index copy = 0; copy < term.copies(); ++copy) {
      for (const Index p : term.symmetries) places.push_back(features() + copy * term.size() + p);
    }
    pair_of.insert(pair_of.end(), term.pairs.begin(), term.pairs.end());
    slots += term.slots();
  }
}

Geometry::Geometry(const Fragments& kernel, const double* positions)
    : distances(kernel.pairs()),
      logs(kernel.pairs()),
      directions(3 * kernel.pairs()),
      features(kernel.features()),
      slopes(kernel.features()) {
  for (Index k = 0; k < kernel.pairs(); ++k) {
    double* d = &directions[3 * k];
    for (int x = 0; x < 3; ++x) {
      d[x] = positions[3 * kernel.ends[k][0] + x] - positions[3 * kernel.ends[k][1] + x];
    }
    distances[k] = std::sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
    for (int x = 0; x < 3; ++x) d[x] /= distances[k];
    logs[k] = std::log(distances[k]);
  }
  for (Index f = 0; const Fragment& term : kernel.terms) {
    for (Index copy = 0; copy < term.copies(); ++copy) {
      for (Index p = 0; p < term.size(); ++p, ++f) {
        const Index k = kernel.pair_of[f];
        const double value = stretch(logs[k] - term.log_lengths[p], term.powers[p]);
        features[f] = term.scales[p] * value;
        slopes[f] = term.scales[p] * (1 - term.powers[p] * value) / distances[k];
      }
    }
  }
}

}  // namespace krr::molecules
