// Finds the points that are repeats of one another: equal, or far closer than the spacing of the
// data explains. Held out apart, each would be predicted from its own copy.
#pragma once

#include "kernels/points.hpp"

namespace krr {

/// For each point, the lowest number among the points that equal it.
Ids first_equals(const Space& space);

/// The same among its twins. The result depends on neither the threads nor the order of the points.
/// It takes time in proportion to their number.
Ids first_twins(const Space& space);

/// The numbers that stand for themselves, shuffled in a way that ignores the order of the input.
Ids shuffled_firsts(const Space& space, const Ids& firsts);

}  // namespace krr
