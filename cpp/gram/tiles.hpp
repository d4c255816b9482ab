// A symmetric matrix that is known tile by tile, for products with it. Each tile off the diagonal
// serves both of its sides.
#pragma once

#include "kernels/assembly.hpp"
#include "linalg/multiply.hpp"

namespace krr {

/// x -> x A, across threads, for the matrix of n rows whose tiles `fill` writes. With `keep` they
/// are written now and stored, in about half the memory of the matrix. Otherwise each product
/// writes them again.
template <class T>
Operator<T> product_by_tiles(Index n, TileVisitor<T> fill, bool keep);

}  // namespace krr
