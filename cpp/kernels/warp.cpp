#include "kernels/warp.hpp"

#include "base/threads.hpp"

namespace krr {

void warp(View<double> points, const double* warps, View<double> ranges, View<double> out,
          View<double> slopes) {
  parallel_chunks(points.cols, ceil_div(4000, points.rows), [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      for (Index k = 0; k < points.rows; ++k) {
        const double half = (ranges(1, k) - ranges(0, k)) / 2, w = half > 0 ? warps[k] : 0;
        const Warped one((points(k, j) - (ranges(0, k) + half)) / half, w);
        out.set(k, j, w == 0 ? points(k, j) : half * one.value);
        if (slopes.data) slopes.set(k, j, one.slope);
      }
    }
  });
}

}  // namespace krr
