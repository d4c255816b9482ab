#include <utility>

#include "base/lanes.hpp"
#include "solve/factors.hpp"

namespace krr {
namespace {

/// Each round gains a digit at the least, and mostly three or more.
constexpr int kMostRounds = 12;

/// The strain to reach, times the unevenness. Eliminating an intercept may make the solutions more
/// uneven than they are here, so this keeps a hundredfold margin.
constexpr double kTarget = kStrainLimit / 100;

class RefinedFactor final : public Factor<Extended> {
 public:
  using Make = std::function<std::unique_ptr<Factor<double>>(const Training<double>&)>;

  RefinedFactor(const Training<Extended>& training, double sigma, Index n, const Make& make)
      : Factor(training.scales(sigma, n)),
        training_(training),
        product_(training.product(sigma, n)),
        gram_(training.data.observations.gram<double>()),
        rounded_(training.data, *gram_, training.samples->ids),
        coarse_(make(rounded_)) {
    coarse_->strain_limit = kRefinable;
  }

  void shift(Lambdas lambdas) override {
    lambda_ = lambdas[0];
    coarse_->shift(lambdas);
  }

  /// The last correction is all that float64 rounding still acts on, so the level of rounding
  /// falls by its share of the solution. Only the size of the probes matters: they stay as they
  /// are.
  std::vector<Outcome> solve(View<Extended> rhs, const Sides& sides, View<Extended> out) override {
    Outcome outcome = coarse_->solve(rhs.rounded(), sides, out.rounded())[0];
    fill(out.remainder(), 0.0);
    coarse_strain_ = outcome.strain;
    if (outcome.status != Status::kSolved) return {outcome};
    const View<Extended> x = out.row_range(0, sides.first_probe);
    const Matrix<double> step(x.rows, x.cols);
    const double uneven = worst_unevenness(x.rounded(), outcome, sides.outputs);
    constexpr double least = kEpsilon<Extended> / kEpsilon<double>;
    // A model that pays for double-double may as well be right at its own training points.
    const double reach =
        std::max(outcome.strain, strain_bound(outcome.level, x.cols / training_.samples->width,
                                              std::ranges::max(scales_), lambda_));
    double share = 1;
    for (int round = 0; round < kMostRounds; ++round) {
      const Matrix<Extended> residual = product_(x);
      add_multiple<Extended>(lambda_, x, residual);
      add_multiple<Extended>(-1.0, rhs.row_range(0, x.rows), residual);
      const Outcome last =
          coarse_->solve(residual.rounded(), {sides.outputs, x.rows, false}, step)[0];
      if (last.status != Status::kSolved) return {last};
      add_multiple<Extended>(-1.0, copy_as<Extended>(View<double>(step)), x);
      outcome.iterations += last.iterations;
      const double before = std::exchange(share, least);
      for (Index r = 0; r < x.rows; ++r) {
        if (outcome.sizes[r] > 0) share = std::max(share, last.sizes[r] / outcome.sizes[r]);
      }
      // Entries that rounding hid until now may have turned out smaller still.
      const double now = std::max(uneven, worst_unevenness(x.rounded(), outcome, sides.outputs));
      if (reach * share * now <= kTarget || share > before / 2 || share == least) break;
    }
    outcome.level *= share;
    outcome.set_strain(outcome.strain * share);
    return {outcome};
  }

  /// Rounding moves the float64 one by about its strain.
  double log_determinant(Index n) const override {
    return coarse_strain_ <= kStrainLimit ? coarse_->log_determinant(n) : NAN;
  }

 private:
  double worst_unevenness(View<double> x, const Outcome& outcome, Index outputs) const {
    const Traits& traits = training_.data.traits();
    double worst = 1;
    for (Index o = 0; o < outputs; ++o) {
      worst = std::max(worst, unevenness(x.row_range(o, 1), scales_, traits.width, traits.scored,
                                         outcome.sizes[o]));
    }
    return worst;
  }

  const Training<Extended>& training_;
  Operator<Extended> product_;
  std::unique_ptr<Gram<double>> gram_;
  Training<double> rounded_;
  std::unique_ptr<Factor<double>> coarse_;
  double lambda_ = 0, coarse_strain_ = 0;
};

}  // namespace

std::unique_ptr<Factor<Extended>> refined_factor(const Training<Extended>& training, double sigma,
                                                 Index n, const RefinedFactor::Make& make) {
  return std::make_unique<RefinedFactor>(training, sigma, n, make);
}

}  // namespace krr
