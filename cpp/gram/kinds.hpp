// The kinds of observation that there are. Each refers to the arrays behind its arguments.
#pragma once

#include "gram/observations.hpp"
#include "kernels/members.hpp"

namespace krr {

/// The value of f at each point. space.points may be trained on, and space.more are for testing.
std::unique_ptr<Observations> observe_values(Space space);

/// The value, and then the derivative along each feature over its scale. The values are scored.
/// The kernel must be smooth.
std::unique_ptr<Observations> observe_gradients(Space space);

/// The sum of f over the members of each set, with an independent f for each kind of member. The
/// sets after the first `trainable` are for testing.
std::unique_ptr<Observations> observe_sets(Sets sets, Index trainable);

/// Whatever a given symmetric matrix is the kernel of. Each column of `more` is the kernel of a
/// test sample with the others. The matrix need not be definite, and sigma plays no part. Only its
/// shape is read to make an Expansion.
std::unique_ptr<Observations> observe_matrix(View<double> matrix, View<double> more = {});

}  // namespace krr
