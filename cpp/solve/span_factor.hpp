// Solves the system of values and gradients without writing it out.
//
// Across the span of the points it is A + lambda in every direction, exactly. Within the span, the
// values and the strong directions are factorised together. The weak directions hardly couple to
// anything, so A + lambda preconditions them, and conjugate gradients make up the difference.
// It needs Gradients, with one weight for all the rows of a sample.
#pragma once

#include "solve/factor.hpp"

namespace krr {

/// What the span method is asked to do.
struct SpanJob {
  Index samples;  ///< the first ones of the training set
  /// Makes every direction strong. Blocks of the inverse and the determinant need that.
  bool direct;
  Index sides;    ///< how many right-hand sides to expect at once
  double memory;  ///< the bytes that may be used
};

/// Whether the span method applies to these observations.
bool has_span(const Observations& observations);

/// For one lambda, before anything is computed but the span, and so rather too high.
struct SpanEstimate {
  double cost;
  double bytes;
  Index width;  ///< rows of a sample within the span
};
/// `number` is the bytes of one number.
SpanEstimate estimate_span(const Data& data, const SpanJob& job, double sigma, double lambda,
                           double number);

/// It throws TooLarge, here or in solve(), if no division into strong and weak directions fits.
template <class T>
std::unique_ptr<Factor<T>> span_factor(const Training<T>& training, double sigma,
                                       const SpanJob& job);

}  // namespace krr
