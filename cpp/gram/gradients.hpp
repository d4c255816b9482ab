// Observations of values and gradients at points. Only the span method needs more of them than
// the Observations interface gives.
#pragma once

#include <mutex>

#include "gram/values.hpp"

namespace krr {

class Gradients final : public Observations {
 public:
  explicit Gradients(Space space);

  std::unique_ptr<Selection> select(Ids ids, Rows rows) const override;
  double unit(Index k) const override {
    return k == 0 || space_.scales.empty() ? 1 : space_.scales[k - 1];
  }
  std::unique_ptr<Expansion> expansion(double sigma, View<Extended> coefficients,
                                       View<Extended> intercepts, bool extended) const override;

  const Space& space() const { return space_; }
  /// The diagonal entry of a derivative's row: 1 / sigma^2 for the Gaussian.
  double stiffness(double sigma) const;
  /// The variance of the trainable points along each direction of their span, about the largest
  /// first. The first call computes it.
  const std::vector<double>& variances() const;

 private:
  std::unique_ptr<Gram<double>> make_gram(double) const override;
  std::unique_ptr<Gram<Extended>> make_gram(Extended) const override;

  Space space_;
  mutable std::once_flag measured_;
  mutable std::vector<double> variances_;
};

}  // namespace krr
