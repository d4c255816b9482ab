// The derivative of a weighted sum of distances by the points on one side.
#pragma once

#include "kernels/points.hpp"

namespace krr {

/// sums(i, k) += the sum over j of weights(i, j) (z_ik - x_jk), or of its sign for the L1 norm, for
/// the points of z from i0 on and of x from j0 on. Both are multiples of kTileAlignment. `sums` has
/// whole vectors of rows. Differences come first, as they do in a distance. It takes one thread.
template <class T>
void add_pulls(Kernel kernel, const PointSet& z, Index i0, const PointSet& x, Index j0,
               View<T> weights, View<T> sums);

/// The same within one set, with each term multiplied by moves(i, c) - moves(j, c). Column c of
/// `moves` and of `sums` belongs to feature c modulo their number. Whole vectors of `moves` must be
/// readable.
template <class T>
void add_moved_pulls(Kernel kernel, const PointSet& x, Index i0, Index j0, View<double> moves,
                     View<T> weights, View<T> sums);

/// What turns those sums into the derivative by feature k.
template <class T>
T pull_factor(const Distances<T>& distances, Index k);

}  // namespace krr
