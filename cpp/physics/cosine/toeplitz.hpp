// Positive definite Toeplitz systems in double-double arithmetic, one in each vector lane.
#pragma once

#include "base/matrix.hpp"

namespace krr {

/// Solves T x = y in place for each row of `x`, of which there may be up to kLanes. The same row of
/// `diagonals` starts the first row of its T, which goes on with zeros. For b diagonals and n
/// unknowns this takes O(n b) time and O(sqrt(n) b) memory. A row whose T is not positive definite
/// to working precision becomes NaN.
void solve_toeplitz(View<Extended> diagonals, View<Extended> x);

}  // namespace krr
