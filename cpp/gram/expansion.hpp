// What a fitted model computes at new points. It streams in constant memory, across threads, and a
// query's result does not depend on their number. Several callers may use one model at once.
#pragma once

#include <memory>

#include "kernels/points.hpp"

namespace krr {

/// Queries have one point in each column.
class Expansion {
 public:
  virtual ~Expansion() = default;

  virtual Index features() const = 0;
  virtual Index outputs() const = 0;
  /// `out` is outputs by queries.
  virtual void predict(View<double> queries, View<double> out) const = 0;
  /// `out` is (features by outputs) by queries.
  virtual void gradient(View<double> queries, View<double> out) const = 0;

 protected:
  /// out = (sums + intercepts)^T. They may cancel, so the rounding to float64 comes last.
  template <class T>
  static void add_intercepts(View<T> sums, View<T> intercepts, View<double> out) {
    for (Index i = 0; i < out.cols; ++i) {
      for (Index o = 0; o < out.rows; ++o) out.set(o, i, high(sums(i, o) + intercepts(o)));
    }
  }
};

/// f(z) = intercepts + sum over j of coefficients(:, j) k(z, x_j), x being space.points. `dipoles`
/// are the moments of dipoles.hpp, or empty. It keeps copies of its arguments.
std::unique_ptr<Expansion> expand_at_points(const Space& space, double sigma,
                                            View<Extended> coefficients, View<Extended> intercepts,
                                            View<Extended> dipoles, bool extended);

}  // namespace krr
