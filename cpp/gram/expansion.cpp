#include "gram/expansion.hpp"

#include <optional>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/dipoles.hpp"
#include "gram/gram.hpp"
#include "kernels/pulls.hpp"

namespace krr {
namespace {

template <class T>
class PointExpansion final : public Expansion {
 public:
  PointExpansion(const Space& space, double sigma, View<Extended> coefficients,
                 View<Extended> intercepts, View<Extended> dipoles)
      : space_(space),
        sigma_(sigma),
        centres_(space, id_range(0, space.points.cols)),
        origin_(Distances<T>(space).centre()),
        coefficients_(narrow<T>(coefficients)),
        intercepts_(narrow<T>(intercepts)) {
    if (dipoles.rows) dipoles_.emplace(space, sigma, narrow<T>(dipoles));
  }

  Index features() const override { return space_.features(); }
  Index outputs() const override { return coefficients_.rows; }

  void predict(View<double> queries, View<double> out) const override {
    if (queries.cols * 2 < kLanes && !dipoles_) return predict_few(queries, out);
    stream(queries, [&](auto& distances, const PointSet& points, Index first) {
      const Matrix<T> sums(points.size(), outputs());
      if (dipoles_) {
        dipoles_->predict(distances, points, centres_, coefficients_, sums);
      } else {
        const Term<T> term{sigma_, coefficients_, sums};
        stream_distances<T>(distances, points, 0, points.size(), centres_, centres_.size(),
                            [&](Index, Index j, View<T> tile, View<T>) {
                              evaluate(space_.kernel, sigma_, tile, tile);
                              term.add(tile, j);
                            });
      }
      add_intercepts<T>(sums, intercepts_, out.col_range(first, points.size()));
    });
  }

  void gradient(View<double> queries, View<double> out) const override {
    const Index d = features();
    stream(queries, [&](auto& distances, const PointSet& points, Index first) {
      const auto sums = Matrix<T>::zeros(whole_vectors(points.size()), d * outputs());
      const Matrix<T> offsets = dipoles_ ? dipoles_->offsets(distances, points) : Matrix<T>();
      const auto direct = Matrix<T>::zeros(points.size(), dipoles_ ? sums.cols : 0);
      const auto visit = [&](Index, Index j, View<T> slopes, View<T> weighted) {
        const Matrix<T> curvatures(slopes.rows, dipoles_ ? slopes.cols : 0);
        if (dipoles_) evaluate<T>(space_.kernel, sigma_, slopes, curvatures, 2);
        evaluate(space_.kernel, sigma_, slopes, slopes, 1);
        for (Index o = 0; o < outputs(); ++o) {
          copy(slopes, weighted);
          scale_cols(coefficients_.block(o, j, 1, slopes.cols).t(), weighted);
          if (dipoles_)
            dipoles_->add_gradient(offsets, o, j, slopes, curvatures, weighted,
                                   direct.col_range(o * d, d));
          add_pulls<T>(space_.kernel, points, 0, centres_, j, weighted, sums.col_range(o * d, d));
        }
      };
      stream_distances<T>(distances, points, 0, points.size(), centres_, centres_.size(), visit);
      for (Index c = 0; c < sums.cols; ++c)
        scale(pull_factor(distances, c % d), sums.col_range(c, 1));
      add_multiple<T>(-2.0, direct, sums.block(0, 0, direct.rows, direct.cols));
      copy(sums.rounded().row_range(0, points.size()).t(), out.col_range(first, points.size()));
    });
  }

 private:
  /// Calls work(distances, points, first) on pieces of the queries, across threads. Larger pieces
  /// read the centres less often, and smaller ones keep every thread busy.
  template <class Work>
  void stream(View<double> queries, Work work) const {
    // A few queries would not repay centring all the centres.
    const Distances<T> distances(Space{space_.kernel, space_.scales, queries},
                                 queries.cols < 3 * kLanes ? std::vector<double>() : origin_);
    const Index piece = kTileAlignment * ceil_div(queries.cols, 2 * kTileAlignment * team_size());
    parallel_chunks(queries.cols, std::min(piece, kTileRows), [&](Index first, Index count) {
      work(distances, PointSet(distances.space(), id_range(first, count)), first);
    });
  }

  /// Too few queries to fill a vector, so the centres take the lanes.
  void predict_few(View<double> queries, View<double> out) const {
    const Distances<T> distances(Space{space_.kernel, space_.scales, queries}, {});
    const PointSet points(distances.space(), id_range(0, queries.cols));
    const Index piece = 96 * ceil_div(2000, features() + 20);
    std::vector<Matrix<T>> parts(ceil_div(centres_.size(), piece));
    parallel_chunks(centres_.size(), piece, [&](Index first, Index count) {
      const Matrix<T> values(count, points.size());
      const Matrix<T> weights = copy_as<T>(coefficients_.col_range(first, count).t());
      distances.values(sigma_, centres_, first, points, 0, values);
      const Matrix<T>& part = parts[first / piece] = Matrix<T>(points.size(), outputs());
      for (Index i = 0; i < part.rows; ++i) {
        for (Index o = 0; o < part.cols; ++o)
          part.set(i, o, dot(values.col_range(i, 1), weights.col_range(o, 1)));
      }
    });
    for (std::size_t k = 1; k < parts.size(); ++k) add_multiple<T>(1.0, parts[k], parts[0]);
    add_intercepts<T>(parts[0], intercepts_, out);
  }

  Space space_;
  double sigma_;
  PointSet centres_;
  std::vector<double> origin_;  ///< of the expanded square, which must not vary with the queries
  Matrix<T> coefficients_, intercepts_;
  std::optional<Dipoles<T>> dipoles_;
};

}  // namespace

std::unique_ptr<Expansion> expand_at_points(const Space& space, double sigma,
                                            View<Extended> coefficients, View<Extended> intercepts,
                                            View<Extended> dipoles, bool extended) {
  if (extended)
    return std::make_unique<PointExpansion<Extended>>(space, sigma, coefficients, intercepts,
                                                      dipoles);
  return std::make_unique<PointExpansion<double>>(space, sigma, coefficients, intercepts, dipoles);
}

}  // namespace krr
