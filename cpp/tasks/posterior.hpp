// The Gaussian process of unit amplitude whose noise on row i has the variance lambda / w_i.
//
// It keeps a Factor: that of the fit if it is handed one, and else one that it makes.
#pragma once

#include <memory>

#include "solve/data.hpp"
#include "solve/kept.hpp"

namespace krr {

class Posterior {
 public:
  /// What `data` refers to must outlive the result. Its labels play no part. `direct` makes sure of
  /// the determinant, which may take far more time and memory. Throws TooLarge if no factor fits,
  /// and NumericalError if none is accurate.
  static std::unique_ptr<Posterior> make(const Data& data, double sigma, double lambda, bool direct,
                                         double memory, const KeptFactors& kept);
  virtual ~Posterior() = default;

  /// log det (K + lambda / w), or NaN if the factor does not give it.
  virtual double log_determinant() const = 0;

  /// The variance of each scored row of `queries`, which are of the data's kind, have those
  /// unpenalised columns, and no test samples. Unpenalised coefficients add their own uncertainty.
  /// Several threads may call it at once.
  virtual void variance(const Observations& queries, View<double> unpenalised,
                        double* out) const = 0;
  /// The same between all those rows.
  virtual void covariance(const Observations& queries, View<double> unpenalised,
                          View<double> out) const = 0;
};

}  // namespace krr
