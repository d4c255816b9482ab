// A local description of the manifold on which some densities lie.
//
// It needs at least one finite density, and for a good bend more of them than a quadratic in the
// free coordinates has terms. The axes are orthogonal, in falling order of spread, and each has a
// spread above rounding. So there may be fewer than were asked for, and none for equal densities.
#pragma once

#include "base/matrix.hpp"

namespace krr::dft {

/// The position of entry a >= b in a packed symmetric matrix.
constexpr Index packed(Index a, Index b) { return a * (a + 1) / 2 + b; }

/// The densities origin + axes c. The first `dimensions` coordinates are free, and each other one
/// is a quadratic function of them, so that the frame bends with the data.
struct Frame {
  /// From the mean of `densities`, one in each column, and at most `directions` of their principal
  /// directions. Each axis has the length `unit`.
  Frame(View<double> densities, Index dimensions, Index directions, double unit);

  Index size() const { return axes.cols; }

  /// Coordinate k is constant(k) + sum of slope(k, a) c_a + sum of bend(k, a, b) c_a c_b / 2.
  double constant(Index k) const { return fit(0, k - dimensions); }
  double slope(Index k, Index a) const { return fit(1 + a, k - dimensions); }
  double bend(Index k, Index a, Index b) const {
    return fit(1 + dimensions + packed(std::max(a, b), std::min(a, b)), k - dimensions);
  }

  Index dimensions = 0;
  Matrix<double> origin, axes;
  Matrix<double> spreads;  ///< the root mean square of each coordinate of the densities
  Matrix<double> fit;
};

}  // namespace krr::dft
