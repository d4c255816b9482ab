// The search for one level: Newton's method inside a bracket that node counts keep valid.
//
// It needs a shot at trial() for each update(). It always ends, and a level that it reports as
// matched or bracketed is the one with the given number of nodes, to the relative tolerance.
#pragma once

#include <algorithm>

#include "physics/numerov/recurrence.hpp"

namespace krr::numerov {

/// Solutions from both walls at a trial level, joined at a point where φ = 1.
struct Shot {
  double nodes;
  double kink;  ///< the jump in slope at the joint; negative above the level with that many nodes
  double norm;  ///< Σφ²
};

enum class Outcome {
  kSearching,
  kMatched,    ///< the last shot is the orbital
  kBracketed,  ///< the level is known, but it is too close to another for a shot to tell them apart
  kUnresolved,  ///< the level lies above kHighestLevel
};

struct Level {
  double value;
  Outcome outcome;
};

class Search {
 public:
  Search() = default;

  /// Starts from the level of the empty box, which bounds this one from below.
  Search(Index state, Index points, double tolerance)
      : state_(state), points_(points), tolerance_(tolerance) {
    const double sine = std::sin(std::numbers::pi / 2 * std::min((state_ + 1) / (points_ - 1), 1.));
    trial_ = sine * sine / (3 - sine * sine);
    // The empty box attains that bound, and its level must lie inside the bracket despite rounding.
    low_ = trial_ * (1 - 1e-6);
    if (low_ > kHighestLevel) outcome_ = Outcome::kUnresolved;
  }

  /// A guess changes only how long the search takes.
  void suggest(double guess) {
    if (searching() && inside(guess)) trial_ = guess;
  }

  /// Where to shoot next. It stays in place once the search has ended.
  double trial() const { return trial_; }
  bool searching() const { return outcome_ == Outcome::kSearching; }

  Level level() const {
    const double value = trial_ + correction_;
    return {value, value > kHighestLevel ? Outcome::kUnresolved : outcome_};
  }

  void update(const Shot& shot) {
    if (!searching()) return;
    const double levels_below = shot.nodes + (shot.kink < 0);
    (levels_below > state_ ? high_ : low_) = trial_;
    const double step = shot.kink / (12 * shot.norm);
    const bool right_branch = shot.nodes == state_;
    // Midway between two close levels the step is tiny too, because the norm is huge. An orbital
    // that is joined at its peak has a norm below the number of points.
    const double precision = tolerance_ * trial_;
    // Probes 0.4 of the precision past a level, one on each side, leave a bracket narrow enough.
    const double probe = step + std::copysign(0.4 * precision, levels_below > state_ ? -1 : 1);
    if (right_branch && std::abs(shot.kink) <= 12 * precision * std::min(shot.norm, points_)) {
      correction_ = step;
      outcome_ = Outcome::kMatched;
    } else if (low_ > kHighestLevel) {
      outcome_ = Outcome::kUnresolved;
    } else if (high_ - low_ <= precision) {
      outcome_ = Outcome::kBracketed;
    } else if (right_branch && inside(trial_ + step) && std::abs(step) < longest_step_) {
      // Each step must halve the one before, or the bracket is halved: the search always ends.
      longest_step_ = std::abs(step) / 2;
      trial_ += step;
    } else if (probes_left_ > 0 && inside(trial_ + probe) &&
               std::abs(step) * (state_ + 1) < 0.01 * trial_) {
      // A level far nearer than the usual spacing may be one of several equal ones, and then no
      // shot has the right nodes. Stepping just past it from either side closes the bracket.
      // The usual spacing is about trial / (state + 1), and far nearer is a hundredth of that.
      --probes_left_;
      trial_ += probe;
    } else {
      longest_step_ = high_ - low_;
      trial_ = std::sqrt(low_ * high_);
    }
  }

 private:
  bool inside(double level) const { return low_ < level && level < high_; }

  double state_ = 0, points_ = 0, tolerance_ = 0;
  /// The bracket reaches past kHighestLevel, so that `low_` can rise above it and end the search.
  double low_ = 0, high_ = 1.25 * kHighestLevel;
  double trial_ = 0, correction_ = 0, longest_step_ = 1;
  int probes_left_ = 8;  ///< a probe need not halve the bracket, so only a few are allowed
  Outcome outcome_ = Outcome::kSearching;
};

}  // namespace krr::numerov
