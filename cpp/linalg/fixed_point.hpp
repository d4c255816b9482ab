// The update of a Cholesky factorisation in 16-bit integers, for a factor that only preconditions.
// A vector holds twice as many of those as of float32, and processors multiply them as quickly.
#pragma once

#include "base/matrix.hpp"

namespace krr {

/// As multiply_lower(c, kSubtract, the last rows of `panel`, panel^T), for the panel below the
/// factor `corner`. If the rounding could spoil a matrix whose least eigenvalue is `least`, it
/// gives false and changes nothing. The rows that c leaves out are a multiple of 48, and the panel
/// has an even number of columns.
bool subtract_in_fixed_point(View<float> c, View<float> corner, View<float> panel, double least);

}  // namespace krr
