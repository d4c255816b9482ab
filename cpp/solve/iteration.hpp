// What the iterative methods share: conjugate gradients on S K S + lambda, and when to stop.
#pragma once

#include "solve/factor.hpp"

namespace krr {

struct Stopping {
  /// The error allowed in the energy norm, over a typical leave-one-out residual.
  double tolerance;
  int most_steps;
};

/// It solves in the original basis, one lambda at a time, and gives no blocks of the inverse.
template <class T>
class Iteration : public Factor<T> {
 protected:
  Iteration(const Training<T>& training, double sigma, Index n, Stopping stopping);

  /// As Factor::solve(). `product` leaves out lambda. `window` steps in a row must gain little.
  Outcome iterate(const Operator<T>& product, const Operator<T>& precondition, double lambda,
                  int window, View<T> rhs, const Sides& sides, View<T> out) const;

  double level_;

 private:
  Stopping stopping_;
};

}  // namespace krr
