#include "kernels/assembly.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {
namespace {

/// Tall tiles suit a column-major result. A strip of columns is one thread's, so that no two
/// threads wait for the same fresh page.
template <class T>
void fill_strips(View<T> out, bool lower, Index height, const TileVisitor<T>& fill) {
  const Index width = out.cols > 1000 ? 96 : 48;
  const Index span =
      height * ceil_div(out.rows, height * ceil_div(4 * team_size() * width, out.cols));
  const Index parts = ceil_div(out.rows, span);
  const auto strip = [&](Index item) {
    const Index j = item / parts * width, first = item % parts * span + (lower ? j : 0);
    for (Index i = first; i < std::min(first + span, out.rows); i += height) {
      if (i > first) check_interrupt();
      fill(i, j, out.block(i, j, height, width));
    }
  };
  const Index items = ceil_div(out.cols, width) * parts;
  if (out.rows * out.cols > 20000) return parallel_for(items, strip);
  for (Index item = 0; item < items; ++item) strip(item);
}

}  // namespace

template <class T>
void fill_tiles(View<T> out, const TileVisitor<T>& fill) {
  fill_strips(out, false, 384, fill);
}

template <class T>
void fill_lower(View<T> out, const TileVisitor<T>& fill, Index height) {
  fill_strips(out, true, height, fill);
}

template <class T>
void fill_symmetric(View<T> out, const TileVisitor<T>& fill) {
  fill_lower<T>(out, [&](Index i, Index j, View<T> tile) {
    fill(i, j, tile);
    const Index square = i == j ? tile.cols : 0;
    mirror(tile.block(0, 0, square, square));
    if (tile.rows == square) return;
    copy(tile.row_range(square, tile.rows).t(),
         out.block(j, i + square, tile.cols, tile.rows - square));
  });
}

template <class T>
void stream_distances(const Distances<T>& distances, const PointSet& a, Index first, Index count,
                      const PointSet& b, Index cols,
                      const std::function<void(Index, Index, View<T>, View<T>)>& visit) {
  const Index height = std::min(kTileRows, whole_vectors(count));
  const Matrix<T> buffer(height, 2 * std::min(cols, kTileWidth));
  for (Index i = 0; i < count; i += height) {
    for (Index j = 0; j < cols; j += kTileWidth) {
      if (j % (16 * kTileWidth) == 15 * kTileWidth) check_interrupt();
      const View<T> tile = buffer.block(0, 0, count - i, std::min(kTileWidth, cols - j));
      distances.tile(a, first + i, b, j, tile);
      visit(i, j, tile, buffer.block(0, tile.cols, tile.rows, tile.cols));
    }
  }
}

void kernel_matrix(const Space& space, double sigma, View<double> out) {
  const Distances<double> distances(space);
  const PointSet a(space, id_range(0, space.points.cols));
  const PointSet b(space, id_range(a.size(), space.more.cols));
  const bool symmetric = b.size() == 0;
  const auto fill = [&](Index i, Index j, View<double> tile) {
    distances.values(sigma, a, i, symmetric ? a : b, j, tile);
  };
  symmetric ? fill_symmetric<double>(out, fill) : fill_tiles<double>(out, fill);
}

#define INSTANTIATE(T)                                                               \
  template void fill_tiles(View<T>, const TileVisitor<T>&);                          \
  template void fill_lower(View<T>, const TileVisitor<T>&, Index);                   \
  template void fill_symmetric(View<T>, const TileVisitor<T>&);                      \
  template void stream_distances(const Distances<T>&, const PointSet&, Index, Index, \
                                 const PointSet&, Index,                             \
                                 const std::function<void(Index, Index, View<T>, View<T>)>&);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
