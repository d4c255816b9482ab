// Where the matrix fits, a preconditioned iteration may still be quicker than its Cholesky factor.
// That depends on the spectrum, so this looks at the kernel first, for a few percent of the time.
// Like every choice of the plan, it counts operations, and never times them.
#pragma once

#include "solve/factor.hpp"
#include "solve/kept.hpp"

namespace krr {

/// Whether a system of n rows is large enough for a look to pay.
bool worth_a_shortcut(const Traits& traits, Index n);

/// For each lambda, the quickest of conjugate gradients with a pivoted factor, the same with a
/// float32 factor, and cholesky_factor(), which also takes over if an iteration fails. It needs no
/// more memory than that. An Outcome's iterations tell which it was.
std::unique_ptr<Factor<double>> quickest_factor(const Training<double>& training, double sigma,
                                                Index n, KeptFactors* kept);

}  // namespace krr
