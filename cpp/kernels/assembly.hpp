// Covers whole matrices with tiles, across threads. Every tile starts at multiples of
// kTileAlignment, and a visitor writes to its own tile alone.
#pragma once

#include <functional>

#include "kernels/points.hpp"

namespace krr {

/// A tile of distances stays in cache until it has become kernel values and been used.
inline constexpr Index kTileRows = 96, kTileWidth = 240;

/// Is given the position of a tile, and the tile.
template <class T>
using TileVisitor = std::function<void(Index, Index, View<T>)>;

/// Visits tiles that cover `out`.
template <class T>
void fill_tiles(View<T> out, const TileVisitor<T>& fill);

/// Visits tiles that cover the lower triangle of `out`.
template <class T>
void fill_lower(View<T> out, const TileVisitor<T>& fill, Index height = 384);

/// The same, and mirrors them.
template <class T>
void fill_symmetric(View<T> out, const TileVisitor<T>& fill);

/// Visits the distances from points first ... first + count of `a` to the first `cols` points of
/// `b`, tile by tile on one thread. The position is within those rows. The visitor may overwrite
/// the tile, and is also given a spare one of the same shape.
template <class T>
void stream_distances(const Distances<T>& distances, const PointSet& a, Index first, Index count,
                      const PointSet& b, Index cols,
                      const std::function<void(Index, Index, View<T>, View<T>)>& visit);

/// out = K(points, more), or the symmetric K(points, points) if there are no more.
void kernel_matrix(const Space& space, double sigma, View<double> out);

}  // namespace krr
