// Lengths are in units of the spacing, so that training point j lies at exactly j. The squared
// residual is integrated by quadrature: its closed form would square the size of the coefficients,
// which is beyond even double-double.
#include "physics/cosine/error.hpp"

#include <array>
#include <numbers>
#include <utility>
#include <vector>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "physics/cosine/models.hpp"

namespace krr {
namespace {

using std::numbers::pi;

/// Of each panel of the quadrature. It must be a multiple of kLanes.
constexpr Index kNodes = 32;
/// Enough to share a job's kernel values among many models, and to fill whole vectors.
constexpr Index kLambdasPerJob = 32;
/// Up to here the Toeplitz solver, with its lambda in vector lanes, is the quicker at any width.
constexpr Index kFewPoints = 56;
/// Narrower Gaussians overlap their neighbours by less than exp(-25).
constexpr double kCombWidth = 0.1;
/// How far a model may lie from its twin, beside its residual. The promise allows 5e-3.
constexpr double kTwinTolerance = 1e-3;

/// The Gauss-Legendre rule on [0, 1].
struct Rule {
  std::array<double, kNodes> nodes, weights;

  Rule() {
    for (Index i = 0; i < kNodes; ++i) {
      double x = -std::cos(pi * (i + 0.75) / (kNodes + 0.5)), slope = 0;
      // The guess has three digits or more, and each step doubles them.
      for (int newton = 0; newton < 5; ++newton) {
        double previous = 1, value = x;
        for (int k = 2; k <= kNodes; ++k)
          previous = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * previous) / k);
        slope = kNodes * (x * value - previous) / (x * x - 1);
        x -= value / slope;
      }
      nodes[i] = (1 + x) / 2;
      weights[i] = 1 / ((1 - x * x) * slope * slope);
    }
  }
};

/// What every cell for one n shares.
class Cosine {
 public:
  explicit Cosine(Index n) : n_(n), labels_(n, 1) {
    Extended term = 1;
    for (int k = 0; k < std::ssize(series_); ++k) {
      series_[k] = term;
      term = term / Extended(-(2 * k + 1) * (2 * k + 2));
    }
    target(grid_points(n), labels_);
    squares_ = high(dot<Extended>(labels_, labels_)) - (1 + std::pow(std::cos(1.0), 2)) / 2;
  }

  void errors(double sigma, std::span<const double> lambdas, double* out) const {
    const double width = sigma * (n_ - 1);
    if (width < kCombWidth) {
      for (const double lambda : lambdas) *out++ = comb_error(sigma, lambda);
      return;
    }
    Batch wide, narrow;
    for (const double lambda : lambdas) {
      const bool powers =
          (n_ > kFewPoints || doubtful(lambda)) && PowerModels::terms(n_, width, lambda) > 0;
      Batch& batch = powers ? wide : narrow;
      batch.places.push_back(out++);
      batch.variants.push_back({lambda, false});
      if (doubtful(lambda)) batch.variants.push_back({lambda, true});
    }
    run<PowerModels>(width, wide);
    run<GaussianModels>(width, narrow);
  }

 private:
  struct Batch {
    std::vector<Variant> variants;
    std::vector<double*> places;  ///< for the error of each that is not a twin
  };

  /// Rounding moves the labels by up to n epsilon / lambda of the training residual, and a
  /// prediction magnifies that by at most sqrt(n / lambda). A twin is spared only where that
  /// rough bound is a hundred times below what the twin would be allowed.
  bool doubtful(double lambda) const {
    return kEpsilon<Extended> * std::pow(n_ / lambda, 1.5) > 1e-2 * kTwinTolerance;
  }

  void target(View<double> positions, View<Extended> out) const {
    const auto spacing = splat(Extended(1) / Extended(n_ - 1.0));
    generate(out, [&](Index i, Index, auto lanes) {
      const auto x = Twofold<Vec>(load(positions, i, 0, lanes)) * spacing, square = x * x;
      Twofold<Vec> sum{};
      for (Index k = std::ssize(series_); k-- > 0;) sum = mul_add(sum, square, splat(series_[k]));
      return sum;
    });
  }

  /// The closed form for Gaussians that do not overlap. The half Gaussian at x = 1 also feels the
  /// slope there, through Dawson's integral.
  double comb_error(double sigma, double lambda) const {
    const double s2 = sigma * sigma, height = 1 / (1 + lambda);
    const double dawson = s2 * (1 - s2 / 3 * (1 - s2 / 5 * (1 - s2 / 7)));
    const double overlap =
        sigma * std::sqrt(2 * pi) * std::exp(-s2 / 2) * squares_ + dawson * std::sin(2.0) / 2;
    return 0.5 + std::sin(2.0) / 4 - 2 * height * overlap +
           height * height * sigma * std::sqrt(pi) * squares_;
  }

  template <class Models>
  void run(double width, const Batch& batch) const {
    if (batch.variants.empty()) return;
    const auto sums = integrate(Models(labels_, width, batch.variants), width, batch.variants);
    auto place = batch.places.begin();
    for (std::size_t m = 0; m < sums.size(); ++m) {
      if (!batch.variants[m].twin) {
        **place++ = sums[m];
      } else if (!(sums[m] < kTwinTolerance * kTwinTolerance * sums[m - 1])) {
        *place[-1] = NAN;
      }
    }
  }

  /// For each model its mean square residual, and for a twin its mean square distance.
  std::vector<double> integrate(const auto& models, double width,
                                std::span<const Variant> variants) const {
    // A wide kernel passes no frequency at which its spectrum is below rounding. A narrow one
    // leaves a ripple from point to point, with harmonics. The rule is good to 40 radians.
    // The spectrum exp(-(frequency width)^2 / 2) is 5e-32 at 12 / width, and 7 is just past 2 pi.
    const double frequency = std::min(12 / width, 7 + 4 / width);
    const double panels = std::ceil((n_ - 1) * frequency / 40), length = (n_ - 1) / panels;
    const Matrix<double> nodes(kNodes, 1);
    const Matrix<Extended> truth(kNodes, 1), predictions(kNodes, std::ssize(variants));
    std::vector<double> sums(variants.size());
    for (Index panel = 0; panel < panels; ++panel) {
      check_interrupt();
      for (Index i = 0; i < kNodes; ++i) nodes.set(i, 0, (panel + rule_.nodes[i]) * length);
      target(nodes, truth);
      models.predict(nodes, predictions);
      for (Index m = 0; m < predictions.cols; ++m) {
        const auto reference =
            variants[m].twin ? predictions.col_range(m - 1, 1) : truth.col_range(0, 1);
        Vec sum{};
        for (Index i = 0; i < kNodes; i += kLanes) {
          const Vec residual = high(load(predictions, i, m) - load(reference, i, 0));
          sum = mul_add(load(&rule_.weights[i]) * residual, residual, sum);
        }
        sums[m] += sum_lanes(sum) / panels;
      }
    }
    return sums;
  }

  Index n_;
  Rule rule_;
  std::array<Extended, 15> series_;  ///< of cos x in x^2; the next term is 4e-33
  Matrix<Extended> labels_;
  double squares_;  ///< of the labels, summed with half weights at both ends
};

}  // namespace

void cosine_error(Index n, std::span<const double> sigmas, std::span<const double> lambdas,
                  View<double> out) {
  const Cosine cosine(n);
  const Index pieces = ceil_div(out.rows, kLambdasPerJob);
  parallel_for(out.cols * pieces, [&](Index job) {
    const Index s = job / pieces, first = job % pieces * kLambdasPerJob;
    cosine.errors(sigmas[s], lambdas.subspan(first, std::min(kLambdasPerJob, out.rows - first)),
                  out.at(first, s));
  });
}

}  // namespace krr
