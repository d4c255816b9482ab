// A = Q B Q^T with B banded. Unlike a reduction to tridiagonal form it is all matrix products, and
// a shift of A is the same shift of B. It is backward stable in the norm of A: each row inherits
// the rounding errors of the largest. The reflections take half as much memory again as A.
#pragma once

#include <vector>

#include "base/matrix.hpp"

namespace krr {

template <class T>
class BandReduction {
 public:
  /// Reads the lower triangle of `a`, and destroys `a`.
  BandReduction(View<T> a, Index bandwidth);

  /// Entry (k, i) is B(i, i - bandwidth + k): a column holds a row of B, diagonal last.
  View<T> band() const { return band_; }

  /// x <- x Q.
  void to_band_basis(View<T> x) const;
  /// x <- x Q^T.
  void from_band_basis(View<T> x) const;
  /// Writes Q.
  void basis(View<T> q) const;

 private:
  /// I - V L^-T V^T, a product of Householder reflections on the last v.cols coordinates.
  struct Block {
    View<T> v;  ///< V^T
    View<T> l;
  };

  struct Step;

  /// x <- x Q^T for rows that are zero from column `extent` on.
  void unreflect(View<T> x, Index extent) const;

  Matrix<T> band_, storage_;
  std::vector<Block> blocks_;
};

}  // namespace krr
