// A likely potential between the samples, on which to try a finer grid before recommending it.
#pragma once

#include "physics/numerov/profile.hpp"

namespace krr::numerov {

/// The heights on an even grid of `points` >= 3 between the same walls, as one column, still in the
/// units of the profile's own step. Smooth parts stay smooth, steps stay sharp, and a divergence at
/// an end goes on diverging, so that errors fall no faster than for the true potential.
Matrix<double> resample(const Profile& profile, Index points);

}  // namespace krr::numerov
