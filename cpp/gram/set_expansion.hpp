// What a model that was fitted to sets computes at new ones. As for an Expansion, it streams, the
// result does not depend on the number of threads, and several callers may use it at once.
#pragma once

#include <memory>

#include "kernels/members.hpp"

namespace krr {

class SetExpansion {
 public:
  /// f(Z) = intercepts u(Z) + the sum over j of coefficients(:, j) k(Z, centre j). It keeps copies.
  static std::unique_ptr<SetExpansion> make(const Sets& centres, double sigma,
                                            View<Extended> coefficients, View<Extended> intercepts,
                                            bool extended);
  virtual ~SetExpansion() = default;

  /// `unpenalised` is u, and `out` the outputs, with a column for each query.
  virtual void predict(const Sets& queries, View<double> unpenalised, View<double> out) const = 0;
};

}  // namespace krr
