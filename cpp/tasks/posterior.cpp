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
  PosteriorIn(const Data& data, double sigma, double lambda, bool direct, double memory)
      : data_{data.observations, data.labels.row_range(0, 0), data.weights, data.unpenalised},
        prepared_(data_),
        training_(data_, *prepared_.gram, id_range(0, data.traits().trainable)),
        sigma_(sigma),
        free_(data.free(), training_.size()) {
    const Index n = training_.size();
    const Plan plan =
        plan_fit(data_, kIsExtended<T> ? Stage::kExtendedCareful : Stage::kCareful, 0, memory);
    const Request request{sigma, {&lambda, 1}, Probing::kStrainOnly};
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

  /// k(z, z) - k^T H k + r^T (U^T H U)^-1 r, where r = u(z) - U^T H k.
  void variance(const Observations& queries, View<double> unpenalised, double* out) const override {
    parallel_chunks(queries.traits.samples, piece(), [&](Index first, Index count) {
      const auto points = queries.select(id_range(first, count), Rows::kScored);
      const Index start = first * points->width;
      const Matrix<T> k(points->rows(), training_.size());
      prepared_.gram->tile(sigma_, *points, 0, *training_.samples, 0, k);
      scale_cols<T>(training_.roots, k);
      const Matrix<T> right = factor_->split(k);
      const Matrix<T> explained = row_dots<T>(k, right.data ? right : k);
      if (free_.rows) {
        const Matrix<T> r = copy_as<T>(unpenalised.col_range(start, k.rows).t());
        multiply<T>(r, Update::kSubtract, k, free_.t());
        add_multiple<T>(-1.0, row_dots<T>(r, product<T>(r, coupling_)), explained);
      }
      const std::vector<double> prior = prepared_.gram->magnitudes(sigma_, *points);
      for (Index i = 0; i < k.rows; ++i) {
        out[start + i] = std::max(high(T(prior[i]) * T(prior[i]) - explained(i)), 0.0);
      }
    });
  }

 private:
  /// Queries at once. An iteration holds ten copies of them, each as long as all the derivatives.
  Index piece() const { return data_.traits().width > 1 ? 16 : kTileRows; }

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
                                           bool direct, double memory) {
  if (auto plain = std::make_unique<PosteriorIn<double>>(data, sigma, lambda, direct, memory);
      plain->accurate()) {
    return plain;
  }
  auto extended = std::make_unique<PosteriorIn<Extended>>(data, sigma, lambda, direct, memory);
  if (!extended->accurate()) {
    throw NumericalError("K + lam I is too close to singular for a deviation: raise lam");
  }
  return extended;
}

}  // namespace krr
