// A regression problem: minimise the sum over rows of w (y - u . b - f)^2 + lambda |f|^2.
#pragma once

#include "gram/observations.hpp"

namespace krr {

/// It owns nothing. Each view has a column for every row of the observations, test rows included.
struct Data {
  const Observations& observations;
  View<double> labels;   ///< y in the caller's units, with a row for each output
  View<double> weights;  ///< w, in one row. They are positive.
  /// u, with a row for each coefficient b that is not penalised. An intercept has a one for every
  /// value and a zero for every derivative.
  View<double> unpenalised;

  const Traits& traits() const { return observations.traits; }
  Index outputs() const { return labels.rows; }
  /// How many coefficients are not penalised.
  Index free() const { return unpenalised.rows; }
  double weight(Index row) const { return weights(0, row); }
  double largest_weight() const {
    return *std::max_element(weights.data, weights.data + traits().first_row(traits().trainable));
  }
};

/// How a system was solved.
enum class Method { kCholesky, kBand, kLowRank, kIterative, kSpan, kEigh };

/// What became of one system. Of two results that are pooled, the later in this list counts.
enum class Status {
  kSolved,
  kStrained,    ///< rounding errors change the inverse too much in this precision
  kIndefinite,  ///< the factorisation broke down
  kStalled,     ///< conjugate gradients ran out of steps, which more precision would not mend
  kTooLarge,    ///< no method fits into memory
};

/// Above this relative change of the inverse by rounding errors, a solution is not used. The error
/// estimates are of first order in it, and it leaves a factor of five to the promise.
inline constexpr double kStrainLimit = 1e-3;

/// Up to this strain, each round of refinement with a float64 factor gains a digit or more.
inline constexpr double kRefinable = 0.1;

/// Random right-hand sides that are solved beside the labels. They measure how far the system
/// amplifies rounding errors, at the very points where it predicts. The root mean square of four is
/// below a fifth of its expected value for one system in 300.
inline constexpr Index kProbes = 4;

}  // namespace krr
