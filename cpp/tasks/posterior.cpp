#include "tasks/posterior.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "tasks/fit.hpp"

namespace krr {
namespace {

template <class T>
class PosteriorIn final : public Posterior {
 public:
  PosteriorIn(const Data& data, double sigma, double lambda, bool direct, double memory,
              KeptFactors kept)
      : kept_(std::move(kept)),
        data_{data.observations, data.labels.row_range(0, 0), data.weights, data.unpenalised},
        prepared_(data_),
        training_(data_, *prepared_.gram, id_range(0, data.traits().trainable)),
        sigma_(sigma),
        free_(data.free(), training_.size()) {
    const Index n = training_.size();
    const Plan plan = plan_fit(data_, kIsExtended<T> ? Stage::kExtendedCareful : Stage::kCareful, 0,
                               kept_.in<T>().lower ? INFINITY : memory);
    const Request request{sigma, {&lambda, 1}, Probing::kStrainOnly,          nullptr,
                          false, &kept_,       kept_.in<T>().lower != nullptr};
    const Route route = plan.route(request);
    if (!route.has_matrix()) {
      throw TooLarge("return_std on " + std::to_string(data.traits().trainable) + " points",
                     route.bytes, memory, "Use fewer points, or more memory");
    }
    factor_ = plan.factor(route, request, training_, {n}, direct, piece());
    factor_->shift(request.lambdas);
    const Matrix<T> rhs = right_hand_sides(prepared_, training_, *factor_, n), x(rhs.rows, n);
    accurate_ =
        factor_->solve(rhs, sides_of(data_, Probing::kAlways), x)[0].status == Status::kSolved;
    if (!accurate_ || !data.free()) return;
    training_.write_unpenalised(free_);
    Matrix<T> right = factor_->split(free_);
    coupling_ = product<T>(free_, (right.data ? right : free_).t());
    if (right.data) free_ = std::move(right);
    accurate_ = invert<T>(coupling_);
  }

  bool accurate() const { return accurate_; }

  double log_determinant() const override {
    return training_.log_determinant(factor_->log_determinant(training_.size()));
  }

  void variance(const Observations& queries, View<double> unpenalised, double* out) const override {
    parallel_chunks(queries.traits.samples, piece(), [&](Index first, Index count) {
      const auto points = queries.select(id_range(first, count), Rows::kScored);
      const Index start = first * points->width;
      const Halves halves = explain(*points, unpenalised.col_range(start, points->rows()));
      const Matrix<T> explained = row_dots<T>(halves.left, halves.right);
      const Matrix<T> prior = prepared_.gram->diagonal(sigma_, *points);
      for (Index i = 0; i < explained.rows; ++i) {
        out[start + i] = std::max(high(prior(i) - explained(i)), 0.0);
      }
    });
  }

  void covariance(const Observations& queries, View<double> unpenalised,
                  View<double> out) const override {
    const Matrix<T> left(out.rows, free_.cols + free_.rows), right(out.rows, left.cols);
    parallel_chunks(queries.traits.samples, piece(), [&](Index first, Index count) {
      const auto points = queries.select(id_range(first, count), Rows::kScored);
      const Index start = first * points->width;
      const Halves halves = explain(*points, unpenalised.col_range(start, points->rows()));
      copy<T, T>(halves.left, left.row_range(start, points->rows()));
      copy<T, T>(halves.right, right.row_range(start, points->rows()));
    });
    const auto all = queries.select(id_range(0, queries.traits.samples), Rows::kScored);
    fill_symmetric<double>(out, [&](Index i, Index j, View<double> place) {
      const Matrix<T> tile(place.rows, place.cols);
      prepared_.gram->tile(sigma_, *all, i, *all, j, tile);
      multiply<T>(tile, Update::kSubtract, left.row_range(i, tile.rows),
                  right.row_range(j, tile.cols).t());
      copy(tile.rounded(), place);
    });
  }

 private:
  /// What the data explains of the covariance is left right^T.
  struct Halves {
    Matrix<T> left, right;
  };

  /// That is k^T H k - r^T (U^T H U)^-1 r, where r = u(z) - U^T H k.
  Halves explain(const Selection& points, View<double> unpenalised) const {
    const Index n = training_.size(), free = free_.rows;
    Halves halves{{points.rows(), n + free}, {points.rows(), n + free}};
    const View<T> k = halves.left.col_range(0, n), r = halves.left.col_range(n, free);
    prepared_.gram->tile(sigma_, points, 0, *training_.samples, 0, k);
    scale_cols<T>(training_.roots, k);
    const Matrix<T> other = factor_->split(k);
    copy<T, T>(other.data ? other : k, halves.right.col_range(0, n));
    if (free) {
      copy(unpenalised.t(), r);
      multiply<T>(r, Update::kSubtract, k, free_.t());
      multiply<T>(halves.right.col_range(n, free), Update::kAssign, r, coupling_);
      scale<T>(-1.0, r);
    }
    return halves;
  }

  /// Queries at once. An iteration holds ten copies of them, each as long as all the derivatives.
  Index piece() const { return data_.traits().width > 1 ? 16 : kTileRows; }

  KeptFactors kept_;
  Data data_;
  Prepared<T> prepared_;
  Training<T> training_;
  double sigma_;
  std::unique_ptr<Factor<T>> factor_;
  Matrix<T> free_;      ///< v(S U), as Factor::split() has it
  Matrix<T> coupling_;  ///< (U^T H U)^-1
  bool accurate_;
};

}  // namespace

/// A variance is at least lambda times the squared norm of H k, and rounding changes it by the
/// level times that. So the strain bounds its relative error, and is all that the precision depends
/// on.
std::unique_ptr<Posterior> Posterior::make(const Data& data, double sigma, double lambda,
                                           bool direct, double memory, const KeptFactors& kept) {
  if (auto plain = std::make_unique<PosteriorIn<double>>(data, sigma, lambda, direct, memory, kept);
      plain->accurate()) {
    return plain;
  }
  auto extended =
      std::make_unique<PosteriorIn<Extended>>(data, sigma, lambda, direct, memory, kept);
  if (!extended->accurate()) {
    throw NumericalError("K + lam I is too close to singular for a deviation: raise lam");
  }
  return extended;
}

}  // namespace krr
