// A monotone change of one feature, with one parameter.
//
// With u running from -1 to 1 over the feature's range, it is (exp(w u) - 1) / w. A negative w
// turns a bond length into a Morse coordinate. A little way past the range it goes on as a straight
// line, so it is defined everywhere, and neither overflows nor folds distant points together.
#pragma once

#include <cmath>

#include "base/matrix.hpp"

namespace krr {

/// Beyond this |w|, float64 could no longer tell apart the points at the flat end.
inline constexpr double kLargestWarp = 12;

struct Warped {
  double value, slope;

  Warped(double u, double w) {
    const double inner = std::clamp(u, -1.25, 1.25), growth = w == 0 ? 0 : std::expm1(w * inner);
    slope = 1 + growth;
    value = w == 0 ? u : growth / w + slope * (u - inner);
  }

  /// The derivative of the value by w, within the range. For a small w u the quotient cancels.
  double by_warp(double u, double w) const {
    const double z = w * u;
    return std::abs(z) < 1e-3 ? u * u * (0.5 + z * (1.0 / 3 + z / 8)) : (u * slope - value) / w;
  }
};

/// Warps points, one in each column, and gives the slopes too unless that view is empty. `ranges`
/// has the low and high end of a feature in each column. A warped feature keeps its unit, and has
/// slope 1 in the middle. One whose w is zero stays as it is.
void warp(View<double> points, const double* warps, View<double> ranges, View<double> out,
          View<double> slopes);

}  // namespace krr
