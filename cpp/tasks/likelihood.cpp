#include "tasks/likelihood.hpp"

#include "base/lanes.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "gram/kinds.hpp"
#include "kernels/warp.hpp"
#include "linalg/cholesky.hpp"
#include "solve/factors.hpp"
#include "solve/solutions.hpp"

namespace krr {
namespace {

/// Half the overlaps of the parameters' effects on the fitted values, in the metric P, less what a
/// change of amplitude would undo. `u` and `y` are as in likelihood_in(). Several outputs are
/// summed with random signs, which keeps the mean.
template <class T>
Matrix<double> information(const Training<T>& training, const Factor<T>& factor,
                           const Derivatives<T>& derivatives, double lambda, Index moves,
                           View<double> shares, View<T> u, View<T> y) {
  const Index n = y.cols;
  const Matrix<T> signs(1, y.rows), effects(n, moves + shares.cols);
  for (Index o = 0; o < y.rows; ++o) signs.set(0, o, std::copysign(1.0, probe(0, o)));
  const Matrix<T> half = product<T>(signs, y), whole = copy_as<T>(View<T>(half));
  factor.join(whole);
  const Matrix<T> z = copy_as<T>(whole.t());
  const View<T> noises = effects.col_range(moves, shares.cols);
  copy(shares, noises);
  scale_rows<T>(z, noises);
  scale<T>(lambda, noises);
  scale_rows<T>(training.roots, z);
  derivatives.of_product(z, effects.col_range(0, moves));
  scale_rows<T>(training.roots, effects.col_range(0, moves));
  const Matrix<T> rows = copy_as<T>(effects.t());
  factor.split(rows);
  scale<T>(T(1.0) / sqrt(row_dots<T>(half, half)(0) + T(1e-300)), half);
  for (const View<T> axes : {u, View<T>(half)}) {
    multiply<T>(rows, Update::kSubtract, product<T>(rows, axes.t()), axes);
  }
  Matrix<double> overlaps = product<double>(rows.rounded(), rows.rounded().t());
  scale<double>(0.5, overlaps);
  return overlaps;
}

template <class T>
Likelihood likelihood_in(const Data& data, double sigma, double lambda, View<double> moves,
                         View<double> shares, double bound) {
  const Prepared<T> prepared(data);
  const Training<T> training(data, *prepared.gram, id_range(0, data.traits().trainable));
  const Index n = training.size(), outputs = data.outputs(), free = data.free();
  const auto factor = cholesky_factor(training, sigma, {n});
  factor->shift({&lambda, 1});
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
  if (moves.cols == 0 || result.loss > bound) return result;
  const Derivatives<T> derivatives = prepared.gram->derivatives(sigma, *training.samples, moves);
  result.curvature = information(training, *factor, derivatives, lambda, moves.cols, shares, u, y);

  // Twice the derivative by the system is Z (1 - v^T v) Z^T.
  factor->join(v);
  const View<T> twice = factor->invert_less(v);
  std::vector<T> traces(shares.cols);
  for (Index c = 0; c < shares.cols; ++c) {
    for (Index i = 0; i < n; ++i) traces[c] += twice(i, i) * T(shares(i, c));
  }
  if (training.weighted) {
    scale_rows<T>(training.roots, twice);
    scale_cols<T>(training.roots, twice);
  }
  result.gradient = derivatives.of_sum(twice);
  for (const T trace : traces) result.gradient.push_back(lambda * high(trace) / 2);
  return result;
}

}  // namespace

Likelihood likelihood(const Data& data, double sigma, double lambda, bool extended,
                      View<double> moves, View<double> shares, double bound) {
  return (extended ? likelihood_in<Extended> : likelihood_in<double>)(data, sigma, lambda, moves,
                                                                      shares, bound);
}

Likelihood tuning_loss(const TuningSet& set, const double* parameters, int kinds, bool extended,
                       double bound) {
  const Index d = set.points.rows, n = set.points.cols;
  // Points by features: the scaled values, centred, and their derivatives by the warps.
  const auto moves = Matrix<double>::zeros(n, 2 * d);
  const View<double> values = moves.col_range(0, d), rates = moves.col_range(d, d);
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
  scale<double>(-1, values);  // A longer scale draws the points together.
  const Matrix<double> everywhere(n, 1);
  fill<double>(everywhere, 1);
  return likelihood({*observations, set.labels, set.weights, set.unpenalised}, 1,
                    std::exp(parameters[2 * d]), extended, moves.col_range(0, kinds * d),
                    everywhere, bound);
}

}  // namespace krr
