// Squared distances at one multiply-add a term: |a - b|^2 = |a|^2 + |b|^2 - 2 a.b, with a and b
// measured from a centre. Its rounding errors follow |a|^2 + |b|^2, so a pair that is close beside
// that is summed again by differences. A distance then has at most about four times the rounding
// error of differences, and equal points give an exact zero. It depends only on the two points and
// the centre, and not on their order.
#pragma once

#include "kernels/points.hpp"

namespace krr {

/// A centre for space.points. Empty where differences are quicker: for few features or points, or
/// if many pairs are close, as in clusters. `weights` is as for sum_differences().
std::vector<double> expansion_centre(const Space& space, const double* weights);

/// The squared distances between the first points of `a` and `b`, on one thread. Gives how many
/// vectors of them were summed again.
Index sum_expanded(Panels a, Panels b, const double* centre, const double* weights,
                   View<double> out);

}  // namespace krr
