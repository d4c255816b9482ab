// The integrated square error of Gaussian kernel ridge regression for cos x on [0, 1].
#pragma once

#include <span>

#include "base/matrix.hpp"

namespace krr {

/// out(l, s) becomes the error for lambdas[l] and sigmas[s] with n >= 2 evenly spaced training
/// points, whose positions and labels are exact. It is NaN where double-double is not enough.
/// Needs positive sigmas and lambdas, and `out` of their sizes. No value depends on the threads.
void cosine_error(Index n, std::span<const double> sigmas, std::span<const double> lambdas,
                  View<double> out);

}  // namespace krr
