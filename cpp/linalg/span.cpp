#include "linalg/span.hpp"

#include <vector>

#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {
namespace {

template <class T>
void normalise(const View<T> x) {
  scale<T>(T(1.0) / sqrt(dot(x, x)), x);
}

/// x <- points points^T x, one step toward the strongest direction.
template <class T>
void power_step(const View<T> points, const View<T> x) {
  const Matrix<T> start = copy_as<T>(x);
  fill(x, 0.0);
  for (Index j = 0; j < points.cols; ++j) {
    add_multiple<T>(dot<T>(points.col_range(j, 1), start), points.col_range(j, 1), x);
  }
}

}  // namespace

/// Gram-Schmidt on the points themselves: their Gram matrix would hide every direction below the
/// root of epsilon, and at a tiny lambda those still count.
template <class T>
Span<T> find_span(const View<T> points, Index max_rank) {
  const Index n = points.cols, most = std::min({n, points.rows, max_rank});
  Span<T> span{Matrix<T>(points.rows, most), Matrix<T>(n, most)};
  std::vector<double> squares(n);
  const auto measure = [&](Index j) {
    const View<double> point = points.rounded().col_range(j, 1);
    squares[j] = dot(point, point);
  };
  for (Index j = 0; j < n; ++j) measure(j);
  const double largest = *std::max_element(squares.begin(), squares.end());
  const double rounding = std::max(4 * kEpsilon<T> * kEpsilon<T> * largest, 1e-290);

  Index rank = 0;
  for (; rank < most; ++rank) {
    const Index pivot = std::max_element(squares.begin(), squares.end()) - squares.begin();
    if (squares[pivot] <= rounding) break;
    const View<T> direction = span.basis.col_range(rank, 1);
    copy(points.col_range(pivot, 1), direction);
    normalise(direction);
    // The step only orders the directions. Among rounding errors there is no order to find.
    if (squares[pivot] > kEpsilon<T> * largest) {
      power_step(points, direction);
      scale<T>(1 / squares[pivot], direction);
    }
    for (Index k = 0; k < rank; ++k) {
      const View<T> earlier = span.basis.col_range(k, 1);
      add_multiple<T>(-dot(earlier, direction), earlier, direction);
    }
    // What is left of the points then lies along earlier directions, as only rounding errors do.
    if (high(dot(direction, direction)) < 0.01) break;
    normalise(direction);
    parallel_chunks(n, ceil_div(16384, points.rows), [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        const T coordinate = dot(direction, points.col_range(j, 1));
        span.coordinates.set(j, rank, coordinate);
        add_multiple<T>(-coordinate, direction, points.col_range(j, 1));
        measure(j);
      }
    });
  }
  span.basis.cols = span.coordinates.cols = rank;
  return span;
}

template Span<double> find_span(View<double>, Index);
template Span<Extended> find_span(View<Extended>, Index);

}  // namespace krr
