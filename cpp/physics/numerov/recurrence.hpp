// Numerov's recurrence in ratio form, for one value or a vector of them.
//
// Energies are counted from the potential's minimum in units of 6 / (m h²): s for the potential
// and e for a level. With t = s - e, g = 1 - t and w = g φ, Numerov's equation is
//
//   w[i-1] - 2 w[i] + w[i+1] = 12 t[i] φ[i].
//
// It is a symmetric eigenproblem for φ, so its exact solutions are orthogonal under a plain sum.
#pragma once

#include <limits>
#include <numbers>

#include "base/simd.hpp"

namespace krr::numerov {

/// The highest level that has four points per wavelength at the bottom of the potential.
inline constexpr double kHighestLevel = std::numbers::pi * std::numbers::pi / 48;

/// The height that stands for a hard wall. It makes φ vanish to rounding, and its square is finite.
inline constexpr double kWall = 1e100;

/// Past s = 1, g can turn negative and φ would alternate in sign. The true solution there falls
/// by a factor of more than 20 per step, so such a point becomes a wall.
template <class S>
KRR_INLINE S with_walls(S s) {
  return select(s < 1, s, kWall - S{});
}

/// One tabulated potential. Its inner values must be finite, and `minimum` the least of them.
struct Potential {
  const double* v;
  Index points;
  double minimum;
  double scale;  ///< m h² / 6

  double operator[](Index i) const { return with_walls((v[i] - minimum) * scale); }
  /// s at i, i + 1, ..., before high values become walls.
  template <class Count>
  KRR_INLINE Vec heights(Index i, Count lanes) const {
    return (load(v + i, lanes) - minimum) * scale;
  }
};

/// The coefficients at one grid point.
template <class S>
struct Point {
  S t, g;
  KRR_INLINE Point(S s, S e) : t(s - e), g(select(t < 1, 1 - t, S{})) {}
};

/// A solution that starts at a wall and moves away from it. It carries (w[i] - w[i-1]) / w[i],
/// which cannot overflow. Carrying w[i-1] / w[i] instead would add t, of order h², to numbers of
/// order 1, and lose 12 digits on a million points.
template <class S>
struct March {
  S slope = 1 - S{};
  S outgoing{};  ///< (w[i+1] - w[i]) / φ[i] at the point last crossed

  /// Crosses point i and returns φ[i] / w[i+1], which is negative at a node.
  KRR_INLINE S cross(Point<S> point) {
    outgoing = mul_add(slope, point.g, 12 * point.t);
    // A node exactly on a grid point would divide by zero. The nudge is far below rounding error.
    const S ratio = 1 / ((outgoing + point.g) + 1e-20);
    slope = outgoing * ratio;
    return ratio;
  }
};

/// The relative accuracy of a level: rounding errors add up along the grid like a random walk.
inline double level_tolerance(Index points) {
  return 2 * std::numeric_limits<double>::epsilon() * std::sqrt(static_cast<double>(points) + 16);
}

}  // namespace krr::numerov
