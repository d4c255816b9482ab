// The kernel between values and gradients, from three numbers for each pair of points.
// docs/gradients.md derives it.
//
// With k a function of s = |x - z|^2, write K = k(s), A = -2 k'(s) and B = 4 k''(s). For
// d = x_i - x_j, the block that links the value and gradient at i to those at j is
//
//     [  K       A d^T     ]
//     [ -A d   A I - B d d^T ].
//
// A "field" is a vector of this system, laid out for vector lanes: a matrix with a row for each
// point, whose first column belongs to the values and whose others belong to the directions.
#pragma once

#include "kernels/points.hpp"

namespace krr {

/// A column of rows in their usual order, as the transpose of a field.
template <class T>
View<T> by_sample(View<T> column, Index width) {
  return {column.data, width, column.rows / width, width, column.low};
}

/// One over the scale of each feature, as a column.
template <class T>
Matrix<T> inverse_scales(const Space& space);

/// These points less their mean and divided by the feature scales, one in each column.
template <class T>
Matrix<T> centred_points(const Space& space, const Ids& ids);

/// K, A and B between two sets of points.
template <class T>
struct Links {
  Links(Index rows, Index cols) : k(rows, cols), a(rows, cols), b(rows, cols) {}

  /// Fills these columns of all three, given their squared distances in `k`.
  void convert(Kernel kernel, double sigma, Index first, Index count) const;

  /// The column of the system for entry `entry` of point j, as a field over the points from
  /// `first` on. `steps` holds their d. The field may leave out the directions.
  void write_column(Index first, Index j, View<T> steps, Index entry, View<T> field) const;

  Matrix<T> k, a, b;
};

/// The links of a set of points with itself. Its methods take their `coordinates`: points by
/// directions, in any orthonormal basis.
template <class T>
struct GradientSystem : Links<T> {
  /// A column of `roots`, one for each point, multiplies the system on both sides.
  GradientSystem(const Space& space, const Ids& ids, double sigma, View<T> roots = {});

  Index size() const { return this->k.rows; }

  /// out = the system times a field. The basis must hold the points.
  void apply(View<T> coordinates, View<T> field, View<T> out) const;

  /// Writes the lower triangle of the system for the values and the directions of the basis.
  void assemble(View<T> coordinates, View<T> out) const;
};

}  // namespace krr
