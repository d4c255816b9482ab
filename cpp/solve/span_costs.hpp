// What the span method costs, and so how many directions it should count as strong.
// Costs are in operations at the rate of a large matrix product. The constants come from timings.
#pragma once

#include "base/matrix.hpp"

namespace krr {

struct SpanCosts {
  /// `spreads` holds the weighted sum of squares of the n points along each direction of their
  /// span, times the stiffness.
  SpanCosts(Index n, const std::vector<double>& spreads);

  Index rank() const { return std::ssize(coupling) - 1; }

  double iterations(Index strong) const;
  double factor_cost(Index strong) const;
  /// Of one step for that many right-hand sides.
  double step_cost(Index strong, Index sides) const;
  /// Whether the large factor is so dear that two more products repay halving the steps.
  bool sweeps(Index strong, Index sides) const;

  struct Choice {
    Index strong;  ///< -1 if nothing fits
    double cost;
    double entries;  ///< of that factor, or of the smallest that would do if nothing fits
  };
  /// The cheapest count, from `fewest` on, whose factor has at most `room` entries.
  Choice choose(Index fewest, Index sides, double room) const;

  /// With more expected steps than this, the estimate of their number cannot be trusted.
  static constexpr double kMostIterations = 3000;

  double n;
  /// How strongly directions k, k + 1, ... couple to the others, in the units of lambda.
  std::vector<double> coupling;
  /// One over the least eigenvalue of the block of values, or of a direction over the stiffness.
  double softness = 0;

 private:
  double solve_cost(Index strong, Index sides) const;
  double product_cost(Index sides) const;
};

}  // namespace krr
