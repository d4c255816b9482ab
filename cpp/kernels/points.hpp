// Points, and the distances between them.
#pragma once

#include <vector>

#include "kernels/kernel.hpp"

namespace krr {

/// The caller's points, one in each column, and how to compare them. It owns no points.
struct Space {
  Kernel kernel;
  std::vector<double> scales;  ///< one for each feature, or none
  View<double> points;
  View<double> more = {};  ///< further points, numbered after the others

  Index size() const { return points.cols + more.cols; }
  Index features() const { return points.rows; }
  View<double> column(Index id) const {
    return id < points.cols ? points.col_range(id, 1) : more.col_range(id - points.cols, 1);
  }
  const double* point(Index id) const { return column(id).data; }
};

/// Tiles of distances start at multiples of this within a PointSet.
inline constexpr Index kTileAlignment = 24;

/// Points that are interleaved, so that one feature of several fills a vector. It owns none.
struct Panels {
  double* data;
  Index features;

  /// Points i, i + 1, ... by features, as far as the end of their panel.
  View<double> panel(Index i) const;
};

/// The distances between the first points of `a` and `b`, plus what `out` holds if `add`. `weights`
/// is null, or as Distances::feature_weights(). There must be a feature.
template <class T>
void sum_differences(Kernel kernel, Panels a, Panels b, const T* weights, View<T> out, bool add);

/// A private copy of some points, in panels.
class PointSet {
 public:
  PointSet(const Space& space, Ids ids);

  const Ids& ids() const { return ids_; }
  Index size() const { return std::ssize(ids_); }
  Index last_id() const { return last_id_; }
  /// From point i on, which is a multiple of kTileAlignment.
  Panels panels(Index i) const { return {panels_.data + i * features_, features_}; }
  View<double> panel(Index i) const { return panels(0).panel(i); }

 private:
  Ids ids_;
  Index features_, last_id_;
  Matrix<double> panels_;
};

/// Distances in the precision T, with small relative errors wherever the points lie. They are sums
/// over differences of coordinates, or in float64 the expanded square where that is quicker.
template <class T>
class Distances {
 public:
  explicit Distances(Space space);
  /// About a centre() that was found before, perhaps for other points. With none, by differences.
  Distances(Space space, std::vector<double> centre);

  const Space& space() const { return space_; }
  Kernel kernel() const { return space_.kernel; }
  /// What a difference in feature k, or its square, is multiplied by. Empty without scales.
  const std::vector<T>& feature_weights() const { return weights_; }
  /// Of the expanded square, or empty.
  const std::vector<double>& centre() const { return centre_; }

  /// Computes the distances among space().points once, and looks them up from then on.
  void tabulate();
  double table_bytes() const { return 1.0 * sizeof(T) * table_.rows * table_.cols; }

  /// The distances from points i, i + 1, ... of `a` to points j, j + 1, ... of `b`, on one thread.
  /// i and j are multiples of kTileAlignment. Unless tabulate() was called, the sets may come from
  /// any Space with the same features.
  void tile(const PointSet& a, Index i, const PointSet& b, Index j, View<T> out) const;

  /// The same for kernel values.
  void values(double sigma, const PointSet& a, Index i, const PointSet& b, Index j,
              View<T> out) const {
    tile(a, i, b, j, out);
    evaluate(kernel(), sigma, out, out);
  }

 private:
  Space space_;
  std::vector<T> weights_;
  std::vector<double> centre_;
  Matrix<T> table_;
};

}  // namespace krr
