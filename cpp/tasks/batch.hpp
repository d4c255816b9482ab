// Chooses which points to label next.
#pragma once

#include "base/matrix.hpp"

namespace krr {

/// Takes `count` distinct points, each the one whose label would most lower the total variance of
/// the first `targets` points, given those taken before it. The largest variances alone would be
/// near-copies of each other, or outliers. `covariance` is that of all the points, and is
/// overwritten. A label has the variance `noise` besides.
Ids choose_batch(View<double> covariance, Index targets, double noise, Index count);

}  // namespace krr
