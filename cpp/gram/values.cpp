#include "gram/values.hpp"

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/expansion.hpp"
#include "gram/gram.hpp"
#include "gram/kinds.hpp"
#include "kernels/assembly.hpp"
#include "kernels/pulls.hpp"

namespace krr {
namespace {

template <class T>
class ValueGram final : public Gram<T> {
 public:
  explicit ValueGram(const Space& space) : distances_(space) {}

  void tile(double sigma, const Selection& a, Index i, const Selection& b, Index j,
            View<T> out) const override {
    distances_.values(sigma, points_of(a), i, points_of(b), j, out);
  }

  std::vector<double> magnitudes(double, const Selection& a) const override {
    return std::vector<double>(a.rows(), 1.0);
  }

  void tabulate() override { distances_.tabulate(); }
  double table_bytes() const override { return distances_.table_bytes(); }

  /// Each tile of distances serves every sigma.
  void predict(const Selection& queries, const Selection& centres,
               std::span<const Term<T>> terms) const override {
    stream_distances<T>(distances_, points_of(queries), 0, queries.rows(), points_of(centres),
                        centres.rows(), [&](Index, Index j, View<T> distances, View<T> values) {
                          feed_terms(terms, values, j, [&](double sigma) {
                            evaluate(distances_.kernel(), sigma, distances, values);
                          });
                        });
  }

  /// Both use the matrix of k', of which half is computed, once.
  Derivatives<T> derivatives(double sigma, const Selection& a, View<double> moves) const override {
    const PointSet& points = points_of(a);
    const auto slopes = std::make_shared<const Matrix<T>>(points.size(), points.size());
    fill_symmetric<T>(*slopes, [&](Index i, Index j, View<T> tile) {
      distances_.tile(points, i, points, j, tile);
      evaluate(distances_.kernel(), sigma, tile, tile, 1);
    });
    return {[=, this, &points](View<T> z, View<T> out) { vary(points, *slopes, moves, z, out); },
            [=, this, &points](View<T> weights) {
              return differentiate(points, *slopes, moves, weights);
            }};
  }

 private:
  std::vector<double> differentiate(const PointSet& points, View<T> slopes, View<double> moves,
                                    View<T> weights) const {
    const auto weight = [=](Index i, Index j, auto lanes) { return load(weights, i, j, lanes); };
    const Matrix<T> pulls =
        sum_pulls(slopes, distances_.space().features(), weight,
                  [&](Index i, Index j, View<T> tile, View<T> sums) {
                    add_pulls<T>(distances_.kernel(), points, i, points, j, tile, sums);
                  });
    std::vector<double> gradient;
    for (Index c = 0; c < moves.cols; ++c) {
      gradient.push_back(
          dot(pulls.rounded().block(0, c % pulls.cols, moves.rows, 1), moves.col_range(c, 1)));
    }
    return gradient;
  }

  void vary(const PointSet& points, View<T> slopes, View<double> moves, View<T> z,
            View<T> out) const {
    const auto weight = [=](Index, Index j, auto) { return splat(z(j)); };
    copy<T, T>(sum_pulls(slopes, out.cols, weight,
                         [&](Index i, Index j, View<T> tile, View<T> sums) {
                           add_moved_pulls<T>(distances_.kernel(), points, i, j, moves, tile, sums);
                         }),
               out);
  }

  /// Calls add(i, j, tile, sums) with each tile of the slopes times weight(i, j, lanes).
  template <class Weight, class Add>
  Matrix<T> sum_pulls(const View<T> slopes, Index columns, Weight weight, Add add) const {
    auto all = Matrix<T>::zeros(whole_vectors(slopes.rows), columns);
    parallel_chunks(slopes.rows, slopes.rows > 600 ? 48 : 24, [&](Index first, Index count) {
      const View<T> sums = all.row_range(first, whole_vectors(count));
      const Matrix<T> buffer(sums.rows, kTileWidth);
      for (Index j = 0; j < slopes.cols; j += kTileWidth) {
        const View<T> tile = buffer.block(0, 0, count, slopes.cols - j);
        generate(tile, [=](Index i, Index c, auto lanes) {
          return load(slopes, first + i, j + c, lanes) * weight(first + i, j + c, lanes);
        });
        add(first, j, tile, sums);
      }
      for (Index c = 0; c < columns; ++c) {
        scale(pull_factor(distances_, c % distances_.space().features()), sums.col_range(c, 1));
      }
    });
    return all;
  }

  Distances<T> distances_;
};

class Values final : public Observations {
 public:
  explicit Values(Space space) : Observations(point_traits(space)), space_(std::move(space)) {}

  std::unique_ptr<Selection> select(Ids ids, Rows) const override {
    return std::make_unique<PointSelection>(space_, std::move(ids), 1);
  }

  std::unique_ptr<Expansion> expansion(double sigma, View<Extended> coefficients,
                                       View<Extended> intercepts, bool extended) const override {
    return expand_at_points(space_, sigma, coefficients, intercepts, {}, extended);
  }

 private:
  std::unique_ptr<Gram<double>> make_gram(double) const override {
    return std::make_unique<ValueGram<double>>(space_);
  }
  std::unique_ptr<Gram<Extended>> make_gram(Extended) const override {
    return std::make_unique<ValueGram<Extended>>(space_);
  }

  Space space_;
};

}  // namespace

Traits point_traits(const Space& space) {
  // Two operations for each feature, and an exponential takes as long as forty.
  const double distance = 2.0 * space.features();
  return {.trainable = space.points.cols,
          .samples = space.size(),
          .entry_cost = 40 + distance,
          .shared_cost = distance,
          .footprint = 1.0 * space.features(),
          .smooth = is_smooth(space.kernel)};
}

std::unique_ptr<Observations> observe_values(Space space) {
  return std::make_unique<Values>(std::move(space));
}

}  // namespace krr
