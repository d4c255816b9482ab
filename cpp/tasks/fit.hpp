// One model: a sweep of one cell that keeps its coefficients. It climbs the same ladder, along the
// same plan. With no held-out error to compare rounding with, it takes the least that it can
// foresee.
#pragma once

#include "tasks/ladder.hpp"

namespace krr {

struct FitOptions {
  double sigma, lambda;
  bool extend;            ///< whether double-double may be used
  Index rank;             ///< zero for the exact model
  KeptFactors kept = {};  ///< of a fit to the first samples
  bool extends = false;   ///< as Request::extends
};

/// f = intercepts . u + the sum over the rows j of the centres of coefficients(:, j) k(., j).
struct Fit {
  /// Unless it is kSolved, the promise could not be kept, and the other fields mean nothing.
  Status status = Status::kIndefinite;
  Method method = {};
  Stage stage = {};  ///< if it is extended, so must predictions be
  int iterations = 0;
  Ids centres = {};
  Matrix<Extended> coefficients = {}, intercepts = {};  ///< in the caller's units
  /// y^T (K + lambda / w)^-1 y for each output, less its intercept. NaN for an approximation.
  std::vector<double> energies = {};
  double log_det = 0;  ///< of K + lambda / w; NaN if the method does not give it
  KeptFactors kept = {};
  /// Of an exact model whose low rank makes predictions quicker: its skeleton, as
  /// tasks/skeleton.hpp has it.
  Ids pivots = {};
  Matrix<Extended> pivot_coefficients = {};
  double pivot_tolerance = 0;
};

/// The plan of a fit to all the trainable samples.
Plan plan_fit(const Data& data, Stage stage, Index rank, double memory);

/// Handing a tiny matrix from one core's cache to another's takes longer than computing it.
bool worth_threads(const Data& data);

/// Throws TooLarge if a stage that it needs does not fit.
Fit fit(const Data& data, const FitOptions& options, double memory);

/// The rank at which the kernel is exact for this lambda, or zero if that is above `most`.
Index exact_rank(const Data& data, double sigma, double lambda, Index most);

/// Whether a float64 fit from elsewhere, with that strain and strain_bound(), keeps the promise.
/// `coefficients` is outputs by rows.
bool float64_suffices(double strain, double bound, View<double> coefficients, bool extend);

}  // namespace krr
