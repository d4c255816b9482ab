// The terms that training on gradients adds to an expansion: -2 k'(s) p_j . (z - x_j), where s is
// the squared distance from z to the centre x_j.
#pragma once

#include "base/centre.hpp"
#include "kernels/assembly.hpp"
#include "linalg/multiply.hpp"

namespace krr {

template <class T>
class Dipoles {
 public:
  /// `moments` holds the p_j: (features by outputs) by centres.
  Dipoles(const Space& space, double sigma, Matrix<T> moments)
      : sigma_(sigma),
        origin_(mean_column(space.points)),
        moments_(std::move(moments)),
        own_(moments_.cols, moments_.rows / space.features()) {
    const Matrix<T> centres = centred<T>(space.points, origin_);
    for (Index o = 0; o < own_.cols; ++o) {
      for (Index j = 0; j < own_.rows; ++j)
        own_.set(j, o, dot(moment(o, j, 1), centres.col_range(j, 1)));
    }
  }

  /// Consecutive queries by features, measured from the mean of the centres.
  Matrix<T> offsets(const Distances<T>& distances, const PointSet& queries) const {
    const View<double> points =
        distances.space().points.col_range(queries.ids()[0], queries.size());
    return copy_as<T>(centred<T>(points, origin_).t());
  }

  /// out = K(queries, centres) coefficients^T with these terms added, for at most kTileRows
  /// queries.
  void predict(const Distances<T>& distances, const PointSet& queries, const PointSet& centres,
               View<T> coefficients, View<T> out) const {
    const Matrix<T> z = offsets(distances, queries);
    fill(out, 0.0);
    const auto visit = [&](Index, Index j, View<T> values, View<T> slopes) {
      evaluate(distances.kernel(), sigma_, values, slopes, 1);
      evaluate(distances.kernel(), sigma_, values, values);
      multiply(out, Update::kAdd, values, coefficients.col_range(j, values.cols).t());
      for (Index o = 0; o < out.cols; ++o) {
        add_multiple<T>(-2.0, row_dots<T>(slopes, along(z, o, j, slopes.cols)),
                        out.col_range(o, 1));
      }
    };
    stream_distances<T>(distances, queries, 0, queries.size(), centres, centres.size(), visit);
  }

  /// For one output and a tile of centres from j on, given k' and k''. Adds to the factors of the
  /// gradient of s in `pulls`, and adds the sum of k' p_j to `direct`.
  void add_gradient(View<T> z, Index o, Index j, View<T> slopes, View<T> curvatures, View<T> pulls,
                    View<T> direct) const {
    const Matrix<T> projections = along(z, o, j, pulls.cols);
    generate(pulls, [&](Index i, Index c, auto lanes) {
      const Lanes<T> term = load(curvatures, i, c, lanes) * load(projections, i, c, lanes);
      return load(pulls, i, c, lanes) - (term + term);
    });
    multiply(direct, Update::kAdd, slopes, moment(o, j, pulls.cols).t());
  }

 private:
  View<T> moment(Index o, Index j, Index count) const {
    return moments_.block(o * origin_.rows, j, origin_.rows, count);
  }

  /// p_j . (z - x_j), as queries by centres.
  Matrix<T> along(View<T> z, Index o, Index j, Index count) const {
    Matrix<T> out = product(z, moment(o, j, count));
    generate<T>(out, [&](Index i, Index c, auto lanes) {
      return load(out, i, c, lanes) - splat(own_(j + c, o));
    });
    return out;
  }

  double sigma_;
  Matrix<double> origin_;
  Matrix<T> moments_;
  Matrix<T> own_;  ///< p_j . (x_j - origin), as centres by outputs
};

}  // namespace krr
