#include "physics/dft/weizsaecker.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "physics/dft/block.hpp"

namespace krr::dft {

void von_weizsaecker(View<double> densities, View<double> out) {
  parallel_chunks(densities.cols, kBlock, [&](Index first, Index count) {
    const Matrix<double> roots(densities.rows, 1);
    for (Index p = first; p < first + count; ++p) {
      generate(roots, [=](Index i, Index, auto lanes) {
        return sqrt(max(load(densities, i, p, lanes), Vec{}));
      });
      Vec sum{};
      for_lanes(roots.rows - 1, [&](Index i, auto lanes) {
        const Vec step = load(roots, i + 1, 0, lanes) - load(roots, i, 0, lanes);
        sum = mul_add(step, step, sum);
      });
      out.set(0, p, sum_lanes(sum) / 2);
    }
  });
}

}  // namespace krr::dft
