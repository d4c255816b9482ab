// A monotone change of one feature, with one parameter w.
//
// With u running from -1 to 1 over the feature's range, it is (exp(w u) - 1) / w. A negative w
// turns a bond length into a Morse coordinate. For w = kLogarithmic + v it is -log(1 - t u) / t
// with t = tanh v, which straightens a singularity at u = 1 / t, just outside the range. The slopes
// at the two ends differ by the factor exp(2 w) or exp(2 v).
//
// A little way past the range either goes on as a straight line, so it is defined everywhere, and
// neither overflows nor folds distant points together.
#pragma once

#include <cmath>

#include "base/matrix.hpp"

namespace krr {

/// Beyond this |w| or |v|, float64 could no longer tell apart the points at the flat end.
inline constexpr double kLargestWarp = 12;
inline constexpr double kLogarithmic = 100;

struct Warped {
  double value, slope;

  Warped(double u, double w) {
    double inner = std::clamp(u, -1.25, 1.25);
    const bool logarithmic = w > kLogarithmic / 2;
    const double rate = logarithmic ? std::tanh(w - kLogarithmic) : w;
    if (rate == 0) {
      value = u, slope = 1;
    } else if (logarithmic) {
      // The line starts seven eighths of the way from the range to the singularity, if not before.
      if (const double most = (7 + std::abs(rate)) / 8; rate * inner > most) inner = most / rate;
      slope = 1 / (1 - rate * inner);
      value = -std::log1p(-rate * inner) / rate + slope * (u - inner);
    } else {
      const double growth = std::expm1(rate * inner);
      slope = 1 + growth;
      value = growth / rate + slope * (u - inner);
    }
  }

  /// The derivative of the value by w, within the range. For a small w u the quotient cancels.
  double by_warp(double u, double w) const {
    if (w > kLogarithmic / 2) {
      const double t = std::tanh(w - kLogarithmic), z = t * u;
      return (1 - t * t) * (std::abs(z) < 1e-3 ? u * u * (0.5 + z * (2.0 / 3 + z * 0.75))
                                               : (u * slope - value) / t);
    }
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
