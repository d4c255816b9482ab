// How a batch of potentials or densities is cut up. The cut does not depend on the threads.
#pragma once

#include "base/matrix.hpp"

namespace krr::dft {

/// Functions that are handled together: whole register tiles of the products at any vector width,
/// and few enough that a block on a grid of thousands of points stays in the cache.
inline constexpr Index kBlock = 24;

}  // namespace krr::dft
