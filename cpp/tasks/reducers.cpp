#include "tasks/reducers.hpp"

#include "base/lanes.hpp"

namespace krr {
namespace {

double tally(const View<double> residuals, const View<double> weights, Loss loss) {
  Vec sum{}, largest{};
  for_lanes(residuals.rows, [&](Index i, auto lanes) {
    const Vec size = abs(load(residuals, i, 0, lanes));
    sum =
        mul_add(load(weights, i, 0, lanes) * size, loss == Loss::kSquared ? size : splat(1.0), sum);
    largest = max(largest, size);
  });
  double total = sum_lanes(sum);
  if (loss != Loss::kLargest || std::isnan(total)) return total;
  total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total = std::max(total, largest[lane]);
  return total;
}

}  // namespace

double pool(double a, double b, Loss loss) {
  return loss != Loss::kLargest || std::isnan(a + b) ? a + b : std::max(a, b);
}

Pooled::Pooled(std::vector<Loss> losses, View<double> weights, Index parts)
    : losses_(std::move(losses)),
      weights_(weights),
      tallies_(Matrix<double>::zeros(std::ssize(losses_), parts)) {}

void Pooled::take(Index part, Index first, View<double> residuals) {
  double* sums = tallies_.at(0, part);
  const View<double> weights = weights_.row_range(first, residuals.rows);
  for (Index c = 0; c < residuals.cols; ++c) {
    sums[c] = pool(sums[c], tally(residuals.col_range(c, 1), weights, losses_[c]), losses_[c]);
  }
}

std::vector<double> Pooled::totals() const {
  std::vector<double> sums(tallies_.rows);
  for (Index part = 0; part < tallies_.cols; ++part) {
    for (Index c = 0; c < tallies_.rows; ++c)
      sums[c] = pool(sums[c], tallies_(c, part), losses_[c]);
  }
  return sums;
}

void Kept::take(Index, Index first, View<double> residuals) {
  for (const auto& [column, place] : places_) {
    copy(residuals.col_range(column, 1), place.row_range(first, residuals.rows));
  }
}

}  // namespace krr
