// Coordinates of points within their own span.
#pragma once

#include <cstdint>

#include "base/matrix.hpp"

namespace krr {

/// points = basis coordinates^T to within rounding, unless the rank was limited.
template <class T>
struct Span {
  Matrix<T> basis;        ///< features by rank, with orthonormal columns
  Matrix<T> coordinates;  ///< points by rank
};

/// The directions come in about the order of the principal components, strongest first. `points`
/// has one in each column, and is overwritten.
template <class T>
Span<T> find_span(View<T> points, Index max_rank = PTRDIFF_MAX);

}  // namespace krr
