// A learned functional on a piece of the manifold of densities.
//
// It needs a frame on the functional's grid whose axes have the length sigma, and copies what it
// uses. On the frame it is the functional itself, with no approximation: the rounding error is the
// epsilon of the evaluation's precision times the size of the coefficients. Results are rounded to
// float64, and no row depends on another.
#pragma once

#include "physics/dft/frame.hpp"

namespace krr::dft {

/// T(x) = sum over j of exp(-|x - x_j|^2 / 2 sigma^2) (alpha_j + p_j . (x - x_j) / sigma^2).
struct Functional {
  double sigma;
  View<double> centres;         ///< one in each column
  View<Extended> coefficients;  ///< 1 by centres
  View<Extended> dipoles;       ///< shaped like the centres, or empty
  bool extended;
};

/// The functional in the coordinates of a frame whose unit is sigma. An evaluation no longer
/// depends on the size of the grid.
template <class T>
class Chart {
 public:
  Chart(const Functional& functional, const Frame& frame);

  /// The column of evaluate() that holds the second derivative in directions a >= b.
  Index curvature(Index a, Index b) const { return 1 + size_ + packed(a, b); }
  Index columns() const { return curvature(size_, 0); }

  /// For each row of `c`: the value, and if `out` has all the columns(), the gradient and the
  /// Hessian. `gaps` receives the squared distance to the nearest centre.
  template <class S>
  void evaluate(View<double> c, View<double> out, View<double> gaps) const;

 private:
  Index size_, centres_;
  /// By centres, then again for the dipoles: the constant and the gradient of the exponent of a
  /// term, and of its prefactor.
  Matrix<T> constants_, slopes_;
  /// What turns the terms, and the Gaussians, into sums for the value and its derivatives.
  Matrix<T> moments_;
};

}  // namespace krr::dft
