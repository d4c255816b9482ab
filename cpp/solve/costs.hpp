// What each method costs for one sigma, in operations at the rate of a large matrix product, and
// how many numbers it holds at once. The leading terms are operation counts. The others are fits to
// timings on AVX-512: they decide only near a crossover, where either choice is about as quick.
#pragma once

#include "solve/plan.hpp"

namespace krr {

struct Costs {
  const Data& data;
  const Workload& work;
  double n_lambdas;

  /// Of kCholesky or kBand, over all folds.
  double dense(Method method) const;
  /// For one fold.
  double dense_numbers(Method method) const;
  double low_rank(double rank) const;
  /// Of predicting the held-out samples of one fold from all its rows.
  double prediction() const;
  /// Of forming and inverting the blocks for one lambda, from rows of that length.
  double blocks(double rows, double width, double length) const;
  /// The coefficients, right-hand sides and blocks of one fold.
  double vector_numbers() const;
};

}  // namespace krr
