#include "tasks/batch.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"

namespace krr {

Ids choose_batch(View<double> covariance, Index targets, double noise, Index count) {
  const Index n = covariance.rows;
  const auto last = Matrix<double>::zeros(n, 1);
  std::vector<double> gains(n), floors(n);
  // A float64 covariance may be wrong by its strain, so what falls below this share of its first
  // variance is known as well as can be told.
  for (Index j = 0; j < n; ++j) floors[j] = noise + 1e-6 * std::abs(covariance(j, j)) + 1e-300;
  Ids chosen;
  while (std::ssize(chosen) < count) {
    parallel_chunks(n, 64, [&](Index first, Index width) {
      for (Index j = first; j < first + width; ++j) {
        const View<double> column = covariance.col_range(j, 1),
                           shared = column.row_range(0, targets);
        add_multiple<double>(-last(j), last, column);
        const double gain = column(j) > 0 ? dot(shared, shared) / (column(j) + floors[j]) : 0;
        gains[j] = std::isfinite(gain) ? gain : 0;
      }
    });
    for (const Index j : chosen) gains[j] = -1;
    const Index best = chosen.emplace_back(std::ranges::max_element(gains) - gains.begin());
    copy(covariance.col_range(best, 1), View<double>(last));
    scale<double>(gains[best] > 0 ? 1 / std::sqrt(last(best) + floors[best]) : 0, last);
  }
  return chosen;
}

}  // namespace krr
