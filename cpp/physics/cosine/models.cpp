#include "physics/cosine/models.hpp"

#include "base/lanes.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "kernels/kernel.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/multiply.hpp"
#include "physics/cosine/toeplitz.hpp"

namespace krr {
namespace {

/// This many widths away, a Gaussian is below the rounding error of double-double.
constexpr double kReach = 13;

/// out(i, j) is the Gaussian on the point first + j, at positions(i).
void gaussians(View<double> positions, double first, double width, View<Extended> out) {
  generate(out, [&](Index i, Index j, auto lanes) {
    const auto gap = difference<Extended>(load(positions, i, 0, lanes), splat(first + j));
    return gap * gap;
  });
  evaluate(Kernel::kGaussian, width, out, out);
}

/// The value with `size` rounding errors added.
Extended disturbed(Extended value, double size) {
  return value + Extended(size * kEpsilon<Extended> * high(value));
}

}  // namespace

Matrix<double> grid_points(Index n) {
  Matrix<double> points(n, 1);
  std::iota(points.data, points.data + n, 0.0);
  return points;
}

GaussianModels::GaussianModels(View<Extended> labels, double width,
                               std::span<const Variant> variants)
    : width_(width), coefficients_(std::ssize(variants), labels.rows) {
  const Matrix<Extended> kernel(std::min<double>(labels.rows, kReach * width + 1), 1);
  gaussians(grid_points(kernel.rows), 0, width, kernel);
  generate(coefficients_, [&](Index, Index j, auto) { return splat(labels(j)); });
  parallel_chunks(coefficients_.rows, kLanes, [&](Index first, Index count) {
    const Matrix<Extended> diagonals(count, kernel.rows);
    generate(diagonals, [&](Index, Index d, auto) { return splat(kernel(d)); });
    for (Index m = 0; m < count; ++m) {
      const auto [lambda, twin] = variants[first + m];
      for (Index d = 0; twin && d < kernel.rows; ++d)
        diagonals.set(m, d, disturbed(kernel(d), d ? probe(0, d) : std::sqrt(kernel.rows)));
      diagonals.set(m, 0, diagonals(m, 0) + Extended(lambda));
    }
    solve_toeplitz(diagonals, coefficients_.row_range(first, count));
  });
}

void GaussianModels::predict(View<double> positions, View<Extended> out) const {
  const Index first = std::max(positions(0) - kReach * width_, 0.0);
  const Index end =
      std::min<double>(positions(positions.rows - 1) + kReach * width_ + 1, coefficients_.cols);
  const Matrix<Extended> kernel(positions.rows, end - first);
  gaussians(positions, first, width_, kernel);
  multiply<Extended>(out, Update::kAssign, kernel, coefficients_.col_range(first, kernel.cols).t());
}

Index PowerModels::terms(Index n, double width, double lambda) {
  // Near the bottom of float64's range, the low half of a double-double is lost.
  if (lambda < 1e-200) return 0;
  // At either end the f_p^2 are a Poisson distribution. The terms left out change the labels by
  // n / lambda times their size in units of the residual, and predictions magnify that.
  // The factor 1e-14 leaves room for that magnification.
  const double mean = std::pow((n - 1) / (2 * width), 2);
  const double negligible = 1e-14 * std::min(lambda / n, 1.0);
  // With more terms than this, the Toeplitz solver is quicker.
  const double most = std::min<double>(n, 8 * std::sqrt(n));
  double term = std::exp(-mean);
  for (Index p = 1; p <= most; ++p) {
    term *= mean / p;
    // Past a mean of 700, exp(-mean) underflows and every term would look negligible.
    if (p > mean && mean < 700 && term < negligible) return p;
  }
  return 0;
}

PowerModels::PowerModels(View<Extended> labels, double width, std::span<const Variant> variants)
    : middle_((labels.rows - 1) / 2.0), width_(width) {
  const Index n = labels.rows;
  const auto smallest = std::ranges::min(variants, {}, &Variant::lambda);
  ratios_ = Matrix<Extended>(terms(n, width, smallest.lambda), 1);
  for (Index p = 1; p < ratios_.rows; ++p)
    ratios_.set(p, 0, Extended(1) / (Extended(width) * sqrt(Extended(p))));
  const Matrix<Extended> basis = features(grid_points(n)), gram(basis.cols, basis.cols);
  multiply_lower<Extended>(gram, Update::kAssign, basis.t(), basis);
  const Matrix<Extended> projection = product<Extended>(labels.t(), basis);

  coefficients_ = Matrix<Extended>::zeros(std::ssize(variants), basis.cols);
  parallel_for(coefficients_.rows, [&](Index m) {
    const auto [lambda, twin] = variants[m];
    const Index size = terms(n, width, lambda);
    const auto normal = copy_as<Extended>(gram.block(0, 0, size, size));
    const View<Extended> weights = coefficients_.block(m, 0, 1, size);
    // A twin moves the diagonal by the sqrt(n) roundings of a sum of n terms, and the right side by
    // a few of varying sign.
    for (Index p = 0; p < size; ++p) {
      normal.set(p, p, disturbed(normal(p, p), twin * std::sqrt(n)) + Extended(lambda));
      weights.set(0, p, disturbed(projection(0, p), twin * 4 * probe(0, p)));
    }
    if (cholesky<Extended>(normal)) {
      solve_cholesky<Extended>(normal, weights);
    } else {
      fill(weights, NAN);
    }
  });
}

Matrix<Extended> PowerModels::features(View<double> positions) const {
  Matrix<Extended> out(positions.rows, ratios_.rows);
  gaussians(positions, middle_, width_, out.col_range(0, 1));
  generate(out.col_range(1, out.cols), [&](Index i, Index p, auto lanes) {
    const auto gap = difference<Extended>(load(positions, i, 0, lanes), splat(middle_));
    return load(out, i, p, lanes) * (gap * splat(ratios_(p + 1)));
  });
  return out;
}

void PowerModels::predict(View<double> positions, View<Extended> out) const {
  multiply<Extended>(out, Update::kAssign, features(positions), coefficients_.t());
}

}  // namespace krr
