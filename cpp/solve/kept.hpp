// Cholesky factors that outlive the call that made them. A later call for the same sigma and lambda
// and the same first rows starts from them: with no new rows it factorises nothing, and each new
// row costs O(n^2). They are never changed, so copies of this share them.
#pragma once

#include <memory>
#include <tuple>

#include "base/matrix.hpp"

namespace krr {

class KeptFactors {
 public:
  template <class T>
  struct One {
    std::shared_ptr<const Matrix<T>> lower;
    double level;  ///< as Outcome::level
  };

  template <class T>
  One<T>& in() {
    return std::get<One<T>>(factors_);
  }

  double bytes() {
    const auto entries = [](const auto& one) {
      return one.lower ? 1.0 * one.lower->rows * one.lower->cols : 0;
    };
    return 8 * entries(in<double>()) + 16 * entries(in<Extended>());
  }

 private:
  std::tuple<One<double>, One<Extended>> factors_;
};

}  // namespace krr
