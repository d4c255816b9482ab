#include "solve/span_costs.hpp"

#include <cmath>

namespace krr {

SpanCosts::SpanCosts(Index points, const std::vector<double>& spreads)
    : n(points), coupling(spreads.size() + 1) {
  for (Index c = rank() - 1; c >= 0; --c) coupling[c] = std::max(coupling[c + 1], spreads[c]);
}

/// The preconditioned system's condition number is about the weak directions' coupling times the
/// softness, and the steps grow as its root. The constants are a fit to measured counts.
double SpanCosts::iterations(Index strong) const {
  return strong == rank() ? 1 : 8 + 18 * std::sqrt(coupling[strong] * softness);
}

/// The factor streams from memory, once for each vector of right-hand sides.
double SpanCosts::solve_cost(Index strong, Index sides) const {
  return 40 * std::pow(n * (strong + 1), 2) * ceil_div(sides, 8);
}

double SpanCosts::product_cost(Index sides) const {
  return n * (12 * n + 2000) * (rank() + 8) * sides;
}

bool SpanCosts::sweeps(Index strong, Index sides) const {
  return solve_cost(strong, sides) >= product_cost(sides);
}

double SpanCosts::step_cost(Index strong, Index sides) const {
  const double solve = solve_cost(strong, sides), product = product_cost(sides);
  return sweeps(strong, sides) ? (solve + 3 * product) / 2 : solve + product;
}

double SpanCosts::factor_cost(Index strong) const {
  const double size = n * (strong + 1);
  return size * size * (size / 3 + 150);
}

SpanCosts::Choice SpanCosts::choose(Index fewest, Index sides, double room) const {
  Choice best{-1, INFINITY, INFINITY};
  for (Index strong = fewest; strong <= rank(); ++strong) {
    const double entries = std::pow(n * (strong + 1), 2), steps = iterations(strong);
    if (!(steps <= kMostIterations)) continue;
    const double cost = factor_cost(strong) + steps * step_cost(strong, sides);
    if (entries <= room && cost < best.cost) best = {strong, cost, entries};
    if (best.strong < 0) best.entries = std::min(best.entries, entries);
  }
  return best;
}

}  // namespace krr
