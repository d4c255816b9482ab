// A problem made ready for one precision, and one training set drawn from it.
//
// With S the diagonal of root weights, the solvers work on the symmetric system
// (S K S + lambda) beta = S y, whose solution gives the coefficients alpha = S beta.
#pragma once

#include "gram/gram.hpp"
#include "solve/data.hpp"

namespace krr {

/// It refers to the Data, which must outlive it.
template <class T>
struct Prepared {
  explicit Prepared(const Data& data);

  const Data& data;
  std::unique_ptr<Gram<T>> gram;
  /// Rows by outputs, in the units of the rows, less unpenalised^T offsets. Taking out that much
  /// exactly keeps a large constant from swamping the rest, and changes no model.
  Matrix<T> labels;
  Matrix<double> offsets;  ///< the weighted least-squares fit: free coefficients by outputs
  double label_size;  ///< the root mean square of the largest output in `labels`, on scored rows
};

/// It refers to the Data and the Gram. Its methods take a count n of its first rows.
template <class T>
struct Training {
  Training(const Data& data, const Gram<T>& gram, Ids ids);

  Index size() const { return std::ssize(rows); }

  /// Of S K S, as Gram::tile().
  void tile(double sigma, Index i, Index j, View<T> out) const;
  /// Writes the lower triangle of S K S for the first out.rows rows. It may skip those before
  /// `first`.
  void assemble(double sigma, View<T> out, Index first = 0) const;
  /// The root of each diagonal entry of S K S.
  std::vector<double> scales(double sigma, Index n) const;
  /// x -> x S K S, without storing K.
  Operator<T> product(double sigma, Index n) const;
  /// log det (K + lambda / w) in the caller's units, given log det (S K S + lambda).
  double log_determinant(double of_system) const;
  /// Writes S u: free coefficients by rows.
  void write_unpenalised(View<T> out) const;
  /// The free coefficients whose u, on these rows, is a combination of those before them. Setting
  /// them to zero changes no prediction that the rows determine.
  Ids redundant(Index n) const;

  const Data& data;
  const Gram<T>& gram;
  std::unique_ptr<Selection> samples;
  Ids rows;         ///< the number of each row in the Data
  Matrix<T> roots;  ///< the diagonal of S
  bool weighted;
};

}  // namespace krr
