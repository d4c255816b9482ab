// Ridge regression on the features of a pivoted Cholesky factor. Its predictions cost O(r), and
// need no iteration, but it can predict only rows that the factor covers.
#pragma once

#include "solve/pivoted_cholesky.hpp"
#include "solve/solutions.hpp"

namespace krr {

/// Trains on the first n rows. The coefficients belong to pivoted.features(true). With
/// `approximate`, F F^T itself counts as the kernel, so what it leaves out is no error.
template <class T>
Solutions<T> solve_in_features(const PivotedCholesky<T>& pivoted, const Prepared<T>& prepared,
                               const Training<T>& training, const Request& request, Index n,
                               bool approximate);

}  // namespace krr
