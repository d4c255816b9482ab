// The accuracy promise, and the one ladder of stages that keeps it for fits and sweeps alike.
// Each stage is tried only on the cells that are still in doubt, and that it could help.
#pragma once

#include <optional>

#include "solve/plan.hpp"

namespace krr {

/// The promise is 1% of a mean square, so 0.5% of its root, or 1e-14 of the labels' root mean
/// square.
inline constexpr double kRelativePromise = 0.005, kAbsolutePromise = 1e-14;

/// The estimate of the rounding error must be this much smaller. tests/calibration.py measures it.
inline constexpr double kSafety = 5;

/// Errors below this, in the labels' units, need no relative accuracy.
double promise_floor(const Data& data);

/// What is known of one cell.
struct Verdict {
  Status status = Status::kIndefinite;
  double strain = std::numeric_limits<double>::infinity();
  double error = std::numeric_limits<double>::quiet_NaN();  ///< in the labels' units
  /// The estimated rounding error over what is allowed.
  double excess = std::numeric_limits<double>::infinity();
  Method method = {};
  Stage stage = {};

  bool vouched() const { return excess <= 1; }
};

/// For a cell with that error, and that estimate of its rounding error.
Verdict judge(Status status, double strain, double error, double noise, double floor);

class Ladder {
 public:
  struct Rules {
    Index rows;        ///< of the system
    bool extend;       ///< whether double-double may be used
    bool approximate;  ///< a Nystroem model has only one method
    /// Whether the first stage runs outside the core, with larger errors than its Cholesky.
    bool foreign = false;
    /// For one model: a careful stage then changes nothing but the method.
    bool single = false;
    double refinable = 0;  ///< the largest strain of a Cholesky factor that is worth refining
  };

  /// For a grid of training sizes, sigma and lambda.
  Ladder(Index sizes, Index sigmas, Index lambdas, Rules rules);

  /// Moves on to the next stage that has work, if there is one.
  std::optional<Stage> advance();
  /// The ascending positions of the lambda that this stage should try at a sigma.
  Ids wanted(Index sigma) const;
  /// Takes this stage's result, unless the cell is settled already.
  void record(Index size, Index sigma, Index lambda, Verdict verdict, Method method);

  const Verdict& cell(Index size, Index sigma, Index lambda) const {
    return cells_[(size * sigmas_ + sigma) * lambdas_ + lambda];
  }

 private:
  bool could_help(const Verdict& cell) const;

  Index sizes_, sigmas_, lambdas_;
  Rules rules_;
  std::optional<Stage> stage_;
  std::vector<Verdict> cells_;
};

}  // namespace krr
