// What becomes of held-out residuals. They are formed a tile at a time and handed to each reducer,
// so only what a reducer keeps takes memory.
#pragma once

#include "solve/data.hpp"

namespace krr {

/// What is pooled over rows and outputs: w r^2, w |r|, or the largest |r|.
enum class Loss { kSquared, kAbsolute, kLargest };

/// Of two parts together. NaN wins either way.
double pool(double a, double b, Loss loss);

class Reducer {
 public:
  virtual ~Reducer() = default;

  /// `residuals` has the held-out rows from `first` on, and a column for each model and output or
  /// probe. The rows are split into parts in a way that does not depend on the threads. The tiles
  /// of a part come in order, and different parts come at once.
  virtual void take(Index part, Index first, View<double> residuals) = 0;
};

/// One number for each column, so for each output by itself.
class Pooled final : public Reducer {
 public:
  /// `losses` has one entry for each column, and `weights` one for each row.
  Pooled(std::vector<Loss> losses, View<double> weights, Index parts);

  void take(Index part, Index first, View<double> residuals) override;
  std::vector<double> totals() const;

 private:
  std::vector<Loss> losses_;
  View<double> weights_;
  Matrix<double> tallies_;  ///< columns by parts
};

/// Copies some columns to where they are wanted.
class Kept final : public Reducer {
 public:
  /// `place` is a column with an entry for each held-out row.
  void keep(Index column, View<double> place) { places_.emplace_back(column, place); }

  void take(Index part, Index first, View<double> residuals) override;

 private:
  std::vector<std::pair<Index, View<double>>> places_;
};

}  // namespace krr
