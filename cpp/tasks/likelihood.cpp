#include "tasks/likelihood.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/kinds.hpp"
#include "kernels/warp.hpp"
#include "linalg/cholesky.hpp"
#include "solve/factors.hpp"
#include "solve/solutions.hpp"

namespace krr {
namespace {

template <class T>
Likelihood likelihood_in(const Data& data, double sigma, double lambda, View<double> by_features) {
  const Prepared<T> prepared(data);
  const Training<T> training(data, *prepared.gram, id_range(0, data.traits().trainable));
  const Index n = training.size(), outputs = data.outputs(), free = data.free();
  const auto factor = cholesky_factor(training, sigma, {n});
  factor->shift({&lambda, 1});
  fill(by_features, 0.0);
  const double log_det = factor->log_determinant(n);
  if (!std::isfinite(log_det)) return {INFINITY};

  // With H = Z Z^T, the rows of v = rhs Z give every quadratic form without cancellation.
  const Matrix<T> sides = right_hand_sides(prepared, training, *factor, n);
  const View<T> v = sides.row_range(0, outputs + free), u = v.row_range(outputs, free),
                y = v.row_range(0, outputs);
  factor->split(v);
  Likelihood result{log_det / 2};
  if (free) {
    const Matrix<T> overlaps = product<T>(u, u.t());
    if (!cholesky<T>(overlaps)) return {INFINITY};
    result.loss += log_determinant(overlaps.rounded()) / 2;
    const Matrix<T> orthonormal = copy_as<T>(u.t());
    solve_forward<T>(overlaps, orthonormal);
    copy(orthonormal.t(), u);
    multiply<T>(y, Update::kSubtract, product<T>(y, orthonormal), orthonormal.t());
  }
  const Matrix<T> energies = row_dots<T>(y, y);
  for (Index o = 0; o < outputs; ++o) {
    result.loss += (n - free) * std::log(high(energies(o))) / (2 * outputs);
    scale(sqrt(T(1.0 * (n - free)) / (energies(o) * T(1.0 * outputs))), y.row_range(o, 1));
  }
  if (!std::isfinite(result.loss)) return {INFINITY};

  // Twice the derivative by the system is Z (1 - v^T v) Z^T.
  const View<T> twice = factor->invert_less(v);
  T trace = 0.0;
  for (Index i = 0; i < n; ++i) trace += twice(i, i);
  result.by_log_lambda = lambda * high(trace) / 2;
  if (training.weighted) {
    scale_rows<T>(training.roots, twice);
    scale_cols<T>(training.roots, twice);
  }
  prepared.gram->differentiate(sigma, *training.samples, twice, by_features);
  return result;
}

}  // namespace

Likelihood likelihood(const Data& data, double sigma, double lambda, bool extended,
                      View<double> by_features) {
  return (extended ? likelihood_in<Extended> : likelihood_in<double>)(data, sigma, lambda,
                                                                      by_features);
}

double tuning_loss(const TuningSet& set, const double* parameters, bool extended,
                   double* gradient) {
  const Index d = set.points.rows, n = set.points.cols;
  // Points by features: the scaled values, centred, and their derivatives by the warps.
  const Matrix<double> values(n, d), rates(n, d), pulls(n, d);
  parallel_chunks(d, ceil_div(1000, n), [&](Index first, Index count) {
    for (Index k = first; k < first + count; ++k) {
      const View<double> value = values.col_range(k, 1), rate = rates.col_range(k, 1);
      double mean = 0;
      for (Index i = 0; i < n; ++i) {
        const Warped one(set.points(k, i), parameters[d + k]);
        value.set(i, 0, one.value);
        rate.set(i, 0, one.by_warp(set.points(k, i), parameters[d + k]));
        mean += one.value / n;
      }
      generate(value, [&](Index i, Index, auto lanes) { return load(value, i, 0, lanes) - mean; });
      const double squares = dot(value, value);
      // The standard deviation follows the warp, which takes the part along the values away.
      add_multiple<double>(-dot(value, rate) / squares, value, rate);
      const double factor = std::exp(-parameters[k]) / std::sqrt(squares / n);
      scale<double>(factor, value);
      scale<double>(factor, rate);
    }
  });
  const Matrix<double> points = copy_as<double>(values.t());
  const auto observations = observe_values({set.kernel, {}, points});
  const Likelihood found = likelihood({*observations, set.labels, set.weights, set.unpenalised}, 1,
                                      std::exp(parameters[2 * d]), extended, pulls);
  for (Index k = 0; k < d; ++k) {
    gradient[k] = -dot(pulls.col_range(k, 1), values.col_range(k, 1));
    gradient[d + k] = dot(pulls.col_range(k, 1), rates.col_range(k, 1));
  }
  gradient[2 * d] = found.by_log_lambda;
  return found.loss;
}

}  // namespace krr
