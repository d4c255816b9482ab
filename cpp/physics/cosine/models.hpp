// Gaussian kernel ridge regression on the points 0, 1, ..., n - 1, in double-double arithmetic. The
// two classes are the same models in different bases. Their predict() takes ascending positions,
// and writes a column for each model, which is NaN if its factorisation broke down.
#pragma once

#include <span>

#include "base/matrix.hpp"

namespace krr {

/// A twin is the model before it, with its equations disturbed by more than rounding disturbs them.
/// The distance between the two measures what rounding has done.
struct Variant {
  double lambda;
  bool twin;
};

/// One Gaussian on each point. The kernel matrix is Toeplitz, and banded if the width is small.
class GaussianModels {
 public:
  /// Needs a column of n labels, a positive width in units of the spacing, and at least one
  /// variant.
  GaussianModels(View<Extended> labels, double width, std::span<const Variant> variants);
  void predict(View<double> positions, View<Extended> out) const;

 private:
  double width_;
  Matrix<Extended> coefficients_;  ///< models by points
};

/// With u measured from the middle in widths, the kernel is the sum over p of f_p(u) f_p(u'), where
/// f_p(u) = exp(-u^2 / 2) u^p / sqrt(p!). A wide kernel needs few of these. Each also carries its
/// own scale, so no small term is ever added to 1 and lost, as happens in the kernel matrix.
class PowerModels {
 public:
  /// How many terms lambda can notice, or zero if they are too many to be of use.
  static Index terms(Index n, double width, double lambda);

  /// Needs what GaussianModels does, and terms() above zero for every variant's lambda.
  PowerModels(View<Extended> labels, double width, std::span<const Variant> variants);
  void predict(View<double> positions, View<Extended> out) const;

 private:
  Matrix<Extended> features(View<double> positions) const;

  double middle_;
  Matrix<Extended> ratios_;        ///< f_p / f_(p - 1) at unit distance from the middle
  Matrix<Extended> coefficients_;  ///< models by terms
  double width_;
};

/// The column 0, 1, ..., n - 1.
Matrix<double> grid_points(Index n);

}  // namespace krr
