// The loss that tuning minimises: the negative restricted log likelihood of the Gaussian process,
// at the amplitude that suits each output best, averaged over the outputs and up to a constant.
//
// With P the inverse of the system with the unpenalised columns projected out, beta = P S y and m
// the rows less those columns, it is (m log(y^T S beta) + log det (S K S + lambda) +
// log det U^T H U) / 2. Its derivative by the system is (P - m beta beta^T / y^T S beta) / 2, so
// one inverse gives all derivatives.
#pragma once

#include "kernels/kernel.hpp"
#include "solve/data.hpp"

namespace krr {

struct Likelihood {
  double loss;  ///< infinite if the factorisation broke down, and the rest then means nothing
  /// By each move, and then by each share of the noise.
  std::vector<double> gradient = {};
  /// The average information: the part of the second derivatives that is a sum of squares. It needs
  /// no further inverse, and makes Newton's method converge in a few steps.
  Matrix<double> curvature = {};
};

/// For all the trainable samples. The parameters are given as the columns of `moves`, which are as
/// for Gram::derivatives(). Without any, or if the loss is above `bound`, only that is computed. A
/// further parameter multiplies the noise lambda / w of each row by e to the power of itself times
/// the row's entry in a column of `shares`: a column of ones is log lambda.
Likelihood likelihood(const Data& data, double sigma, double lambda, bool extended,
                      View<double> moves, View<double> shares, double bound);

/// What the scales and warps of features are learned from. All views have a column for each point.
struct TuningSet {
  Kernel kernel;
  View<double> points;  ///< with each feature between -1 and 1, and not constant
  View<double> labels, weights, unpenalised;
};

/// The likelihood where each feature is warped, divided by its standard deviation, and then by its
/// scale, with sigma = 1. `parameters` holds the log scales, the warps, and log lambda. `kinds` is
/// 1 for derivatives by the log scales, 2 for those by the warps too, and 0 for none.
Likelihood tuning_loss(const TuningSet& set, const double* parameters, int kinds, bool extended,
                       double bound);

}  // namespace krr
