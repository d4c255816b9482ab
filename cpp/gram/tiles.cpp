#include "gram/tiles.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/streams.hpp"

namespace krr {
namespace {

constexpr Index kSide = 2 * kTileWidth;

template <class T>
class Tiles {
 public:
  Tiles(Index n, TileVisitor<T> fill, bool keep)
      : n_(n), blocks_(ceil_div(n, kSide)), fill_(std::move(fill)) {
    if (!keep) return;
    kept_ = Matrix<T>(kSide, kSide * blocks_ * (blocks_ + 1) / 2);
    parallel_for(blocks_ * blocks_, [&](Index k) {
      const Index a = k / blocks_, b = k % blocks_;
      for (Index j = 0; b <= a && j < side(b); j += kTileRows) {
        fill_(a * kSide, b * kSide + j, block(a, b).col_range(j, kTileRows));
      }
    });
  }

  Matrix<T> times(View<T> rows) const {
    const Matrix<T> x = copy_as<T>(rows.t()), out = Matrix<T>::zeros(n_, rows.rows);
    // The pairs of blocks with the same sum, modulo their number, touch no block twice.
    for (Index round = 0; round < blocks_; ++round) {
      parallel_for(blocks_, [&](Index a) {
        if (const Index b = (round + blocks_ - a) % blocks_; b <= a) add_block(a, b, x, out);
      });
    }
    return copy_as<T>(out.t());
  }

 private:
  Index side(Index block) const { return std::min(kSide, n_ - block * kSide); }

  View<T> block(Index a, Index b) const {
    return kept_.block(0, kSide * (a * (a + 1) / 2 + b), side(a), side(b));
  }

  void add_block(Index a, Index b, View<T> x, View<T> out) const {
    const Index i = a * kSide;
    const Matrix<T> buffer(side(a), kept_.data ? 0 : kTileRows);
    for (Index k = 0; k < side(b); k += kTileRows) {
      const Index j = b * kSide + k, cols = std::min(kTileRows, side(b) - k);
      const View<T> tile = kept_.data ? block(a, b).col_range(k, cols) : buffer.col_range(0, cols);
      if (!kept_.data) fill_(i, j, tile);
      add_overlaps(tile, x.row_range(i, tile.rows), out.row_range(j, cols));
      if (a != b) add_combinations(tile, x.row_range(j, cols), out.row_range(i, tile.rows));
    }
  }

  Index n_, blocks_;
  TileVisitor<T> fill_;
  Matrix<T> kept_;
};

}  // namespace

template <class T>
Operator<T> product_by_tiles(Index n, TileVisitor<T> fill, bool keep) {
  return [tiles = std::make_shared<const Tiles<T>>(n, std::move(fill), keep)](View<T> x) {
    return tiles->times(x);
  };
}

template Operator<double> product_by_tiles(Index, TileVisitor<double>, bool);
template Operator<Extended> product_by_tiles(Index, TileVisitor<Extended>, bool);

}  // namespace krr
