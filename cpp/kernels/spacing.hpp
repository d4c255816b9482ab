// The length scales of a set of points, in the kernel's own norm. Repeated points count once.
#pragma once

#include "kernels/points.hpp"

namespace krr {

/// Up to this many distinct points the results are exact; beyond it they come from a fixed sample.
inline constexpr Index kExactSpacing = 20000;

struct Spacing {
  double nearest;   ///< the median distance to the nearest neighbour
  double farthest;  ///< the largest distance
};

/// Of the points that stand for themselves in `firsts`, as twins.hpp gives them. Both are zero if
/// there is only one.
Spacing spacing(const Space& space, const Ids& firsts);

/// The median distance over all pairs, or zero if there is none.
double median_distance(const Space& space);

}  // namespace krr
