#include "base/lanes.hpp"
#include "gram/tiles.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/streams.hpp"
#include "solve/factors.hpp"

namespace krr {
namespace {

/// The factor is of the system scaled to a unit diagonal, so that no weight leaves float32's range.
class SingleFactor final : public Iteration<double> {
 public:
  SingleFactor(const Training<double>& training, double sigma, Index n, bool stores, double least,
               Stopping stopping)
      : Iteration(training, sigma, n, stopping),
        training_(training),
        sigma_(sigma),
        stores_(stores),
        least_(least),
        inverse_scales_(n, 1) {}

  void shift(Lambdas lambdas) override {
    lambda_ = lambdas[0];
    const Index n = inverse_scales_.rows;
    for (Index i = 0; i < n; ++i) {
      inverse_scales_.set(i, 0, 1 / std::sqrt(scales_[i] * scales_[i] + lambda_));
    }
    // One pass over the kernel writes both matrices.
    product_ = nullptr;
    lower_ = Matrix<float>(n, n);
    const auto fill = [this](Index i, Index j, View<double> tile) {
      training_.tile(sigma_, i, j, tile);
      round(i, j, tile);
    };
    if (stores_) {
      product_ = product_by_tiles<double>(n, fill, true);
    } else {
      // Only the shape of the matrix is used.
      fill_lower<double>(
          {nullptr, n, n, 0, 0, 0},
          [&](Index i, Index j, View<double> place) {
            fill(i, j, Matrix<double>(place.rows, place.cols));
          },
          training_.data.traits().tile_rows);
      product_ = training_.product(sigma_, n);
    }
    // What lambda lacks to outweigh the rounding errors is added. Where it is far above them, every
    // step gains digits, and one small gain is proof enough.
    window_ = 1;
    for (Index i = 0; i < n; ++i) {
      const double share = lambda_ * std::pow(inverse_scales_(i), 2);
      if (share < 10 * single_rounding(n)) window_ = 2;
      lower_.set(i, i, 1 + std::max(single_rounding(n) - share, 0.0));
    }
    usable_ = rough_cholesky(lower_, std::max(least_, single_rounding(n)));
  }

  std::vector<Outcome> solve(View<double> rhs, const Sides& sides, View<double> out) override {
    if (!usable_) return {Outcome{}};
    const Operator<double> precondition = [this](View<double> v) { return solve_roughly(v); };
    return {iterate(product_, precondition, lambda_, window_, rhs, sides, out)};
  }

 private:
  void round(Index i, Index j, const View<double> tile) const {
    const double* __restrict factors = inverse_scales_.at(i, 0);
    for (Index c = 0; c < tile.cols; ++c) {
      const double* __restrict from = tile.at(0, c), factor = inverse_scales_(j + c);
      float* __restrict to = lower_.at(i, j + c);
      for (Index r = 0; r < tile.rows; ++r) to[r] = from[r] * factors[r] * factor;
    }
  }

  Matrix<double> solve_roughly(View<double> rows) const {
    const Matrix<double> x = copy_as<double>(rows.t());
    const Matrix<float> rounded(x.rows, x.cols);
    scale_rows<double>(inverse_scales_, x);
    std::vector<double> units(x.cols, std::numeric_limits<double>::min());
    for (Index r = 0; r < x.cols; ++r) {
      for (Index i = 0; i < x.rows; ++i) units[r] = std::max(units[r], std::abs(x(i, r)));
      for (Index i = 0; i < x.rows; ++i) rounded.set(i, r, x(i, r) / units[r]);
    }
    solve_columns<float>(lower_, rounded);
    for (Index r = 0; r < x.cols; ++r) {
      for (Index i = 0; i < x.rows; ++i) x.set(i, r, rounded(i, r) * units[r] * inverse_scales_(i));
    }
    return copy_as<double>(x.t());
  }

  const Training<double>& training_;
  double sigma_, lambda_ = 0;
  bool stores_, usable_ = false;
  double least_;
  int window_ = 1;
  Matrix<double> inverse_scales_;
  Matrix<float> lower_;
  Operator<double> product_;
};

}  // namespace

/// A random symmetric matrix has twice the root of its rows times the size of an entry as its norm.
double single_rounding(Index n) { return 2 * std::sqrt(n) * 0x1p-24; }

std::unique_ptr<Factor<double>> single_factor(const Training<double>& training, double sigma,
                                              Index n, bool stores, double least,
                                              Stopping stopping) {
  return std::make_unique<SingleFactor>(training, sigma, n, stores, least, stopping);
}

}  // namespace krr
