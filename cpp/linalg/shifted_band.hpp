// Cholesky factors of B + shift I for a banded B, one shift in each vector lane. A shift whose
// factorisation breaks down does not disturb the others.
#pragma once

#include <span>

#include "linalg/blocks.hpp"

namespace krr {

template <class T>
class ShiftedBand {
 public:
  /// As many shifts as one factorisation takes.
  static Index capacity();

  /// `band` is laid out as BandReduction::band(). There are at most capacity() shifts.
  ShiftedBand(View<T> band, std::span<const double> shifts);

  bool positive(Index shift) const { return positive_[shift]; }

  /// Rows s q ... (s + 1) q of `out` become rhs (B + shift_s)^-1, for the q rows of rhs.
  void solve(View<T> rhs, View<T> out) const;

  /// The widest band for inverse_blocks(), which keeps that many columns in a ring.
  static constexpr Index kRing = 32;

  /// Column s of `out` becomes the diagonal blocks of basis (B + shift_s)^-1 basis^T, for the
  /// shifts that are positive().
  void inverse_blocks(View<T> basis, const Partition& groups, View<T> out) const;

 private:
  template <bool kSquares>
  void solve_strip(Index s, View<T> q, View<T> x, View<T> norms) const;

  /// The column of factor_ for L(i, i - width_ + k). The diagonal is stored as its reciprocal.
  Index entry(Index i, Index k) const { return i * (width_ + 1) + k; }

  Index n_, width_, shifts_;
  Matrix<T> factor_;
  static constexpr int kMostLanes = 8;
  bool positive_[kMostLanes];
};

}  // namespace krr
