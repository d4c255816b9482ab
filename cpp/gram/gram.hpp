// The kernel between two selections of observations, in the precision T.
//
// A kind of observation must give tile() and magnitudes(). The products follow from tiles, and it
// overrides them where its structure allows a quicker way. There is one virtual call for each tile,
// never one for each entry.
#pragma once

#include <span>

#include "gram/observations.hpp"
#include "linalg/multiply.hpp"

namespace krr {

/// Asks for out = K(queries, centres) coefficients^T. Missing last coefficients count as zero.
template <class T>
struct Term {
  double sigma;
  View<T> coefficients, out;

  /// Takes in the tile of K whose columns start at j. Tiles come from left to right.
  void add(View<T> tile, Index j) const {
    if (j >= coefficients.cols) return;
    const View<T> part = coefficients.col_range(j, tile.cols);
    multiply(out, j ? Update::kAdd : Update::kAssign, tile.col_range(0, part.cols), part.t());
  }
};

/// By each parameter of the kernel. Both work across threads.
template <class T>
struct Derivatives {
  /// Writes those of K z for a column z, as columns. A few digits are enough.
  std::function<void(View<T> z, View<T> out)> of_product;
  /// Those of half the sum of weights(i, j) K(i, j). `weights` is symmetric.
  std::function<std::vector<double>(View<T> weights)> of_sum;
};

template <class T>
class Gram {
 public:
  virtual ~Gram() = default;

  /// Rows i, i + 1, ... of `a` against rows j, j + 1, ... of `b`, on one thread. i and j are
  /// multiples of kTileAlignment. Either selection may come from
  /// other observations of the same kind and kernel, unless tabulate() was called.
  virtual void tile(double sigma, const Selection& a, Index i, const Selection& b, Index j,
                    View<T> out) const = 0;

  /// The root of |K(i, i)| for each row. Rounding errors in a factorisation scale with it.
  virtual std::vector<double> magnitudes(double sigma, const Selection& a) const = 0;

  /// K(i, i) for each row, as a column. By default, the squares of the magnitudes.
  virtual Matrix<T> diagonal(double sigma, const Selection& a) const;

  /// The typical error of an entry, over the magnitudes of its row and column.
  virtual double entry_error() const { return 2 * kEpsilon<T>; }

  /// Stores what all sigma share among the trainable samples: a number for each pair.
  virtual void tabulate() {}
  /// For a kind whose entries are dear, and whose shared work is too large to keep: computes the
  /// matrices of these distinct sigma in one pass, unless it has the first `needed` already. It
  /// keeps earlier ones too, up to `most` in all.
  virtual void store(std::span<const double> /*sigmas*/, Index /*needed*/, Index /*most*/) {}
  /// Shares the matrices that another Gram of the same observations has stored.
  virtual void adopt(const Gram& /*earlier*/) {}
  /// Of all that tabulate() and store() keep.
  virtual double table_bytes() const { return 0; }

  /// Computes the terms for at most kTileRows queries, on one thread, without storing K. Neighbours
  /// with the same sigma share their tiles.
  virtual void predict(const Selection& queries, const Selection& centres,
                       std::span<const Term<T>> terms) const;

  /// x -> x K for the first n rows, across threads, without storing K. It refers to `a`.
  virtual Operator<T> product(double sigma, const Selection& a, Index n) const;

  /// Only tuning needs them. Each column of `moves` is a parameter of the kernel, in a form that
  /// depends on the kind. For values at points it has an entry for each sample, and column c moves
  /// feature c modulo their number. The result refers to `a` and `moves`.
  virtual Derivatives<T> derivatives(double sigma, const Selection& a, View<double> moves) const;
};

/// Gives each term its tile of K from column j on. fill(sigma) writes that tile.
template <class T, class Fill>
void feed_terms(std::span<const Term<T>> terms, View<T> tile, Index j, Fill fill) {
  for (double sigma = 0; const Term<T>& term : terms) {
    if (term.coefficients.rows == 0 || j >= term.coefficients.cols) continue;
    if (term.sigma != sigma) fill(sigma = term.sigma);
    term.add(tile, j);
  }
}

}  // namespace krr
