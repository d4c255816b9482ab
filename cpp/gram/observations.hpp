// What was measured of the unknown function f, without the measured values.
//
// A *sample* is what the caller counts and holds out: a point, say. It gives one or more *rows* of
// the kernel matrix, each a linear functional of f: its value there, or a partial derivative. The
// solvers see rows alone, so a new kind of observation implements this class and Gram, and
// changes nothing else. docs/architecture.md has the steps.
#pragma once

#include <memory>
#include <vector>

#include "base/matrix.hpp"

namespace krr {

template <class T>
class Gram;
class Expansion;
class Observations;

/// What the solvers and the plan need to know of a kind of observation.
struct Traits {
  Index trainable;  ///< the first samples, which may be trained on
  Index samples;    ///< those, and the test samples after them
  Index width = 1;  ///< rows of a trainable sample
  /// The first rows of a sample, whose held-out error counts. A test sample has no others.
  Index scored = 1;
  double entry_cost;   ///< of one entry of the matrix, in operations
  double shared_cost;  ///< the part of that which Gram::tabulate() saves
  double footprint;    ///< the numbers that a Selection keeps for each sample
  /// The numbers that Gram::store() keeps for each sigma, and the float64 that it needs meanwhile.
  double stored = 0, storing = 0;
  /// Whether the matrix is positive semi-definite by construction. Bounds and pivoting need that.
  bool definite = true;
  Index tile_rows = 384;  ///< the height of a tile that is computed at full speed
  bool smooth;  ///< whether its eigenvalues can fall to rounding level, so that a low rank is exact

  Index first_row(Index id) const {
    return id < trainable ? id * width : trainable * width + (id - trainable) * scored;
  }
  Index rows() const { return first_row(samples); }
};

/// Some samples, in some order, packed for their Gram. Its rows are those of the first sample, then
/// those of the second, and so on.
struct Selection {
  Selection(Ids selected, Index rows_of_each) : ids(std::move(selected)), width(rows_of_each) {}
  virtual ~Selection() = default;

  Index rows() const { return std::ssize(ids) * width; }
  /// The number of each row among those of all the observations.
  Ids row_numbers(const Traits& traits) const {
    Ids numbers;
    numbers.reserve(rows());
    for (const Index id : ids) {
      for (Index k = 0; k < width; ++k) numbers.push_back(traits.first_row(id) + k);
    }
    return numbers;
  }

  const Ids ids;
  const Index width;
};

enum class Rows { kAll, kScored };

/// It refers to the caller's arrays, which must outlive it. Several threads may use it at once.
class Observations {
 public:
  explicit Observations(Traits given) : traits(given) {}
  virtual ~Observations() = default;

  virtual std::unique_ptr<Selection> select(Ids ids, Rows rows) const = 0;

  /// The kernel in the precision T. It refers to these observations.
  template <class T>
  std::unique_ptr<Gram<T>> gram() const {
    return make_gram(T{});
  }

  /// Row k of a sample stands for this times what the caller measures.
  virtual double unit(Index /*k*/) const { return 1; }

  /// The function with these coefficients of the trainable rows, in the caller's units, at new
  /// points. `coefficients` is outputs by rows, and `intercepts` a column. It keeps copies. A
  /// kind whose queries are not points has its own way to predict, and does not give this.
  virtual std::unique_ptr<Expansion> expansion(double sigma, View<Extended> coefficients,
                                               View<Extended> intercepts, bool extended) const;

  const Traits traits;

 private:
  virtual std::unique_ptr<Gram<double>> make_gram(double) const = 0;
  virtual std::unique_ptr<Gram<Extended>> make_gram(Extended) const = 0;
};

}  // namespace krr
