// An exact model of low rank is, near its data, a sum over the pivots of its factor alone.
//
// That sum is the model's interpolant at the pivots. Its error at z is at most the root of
// r(z) alpha^T R alpha, where R is what the factor leaves out, and r(z) is the variance that the
// pivots leave at z. So it serves wherever r(z) is about as small as at the training points.
#pragma once

#include "gram/expansion.hpp"

namespace krr {

/// As expand_at_points() wherever r(z) is within a few times `tolerance`, and NaN elsewhere.
std::unique_ptr<Expansion> expand_at_pivots(const Space& pivots, double sigma,
                                            View<Extended> coefficients, View<Extended> intercepts,
                                            double tolerance, bool extended);

}  // namespace krr
