// How far a level of the grid lies from that of the continuous problem, and whether a wall holds
// it.
//
// In the units of recurrence.hpp, with Σφ² = 1 and u = t φ = h² φ″ / 12, first-order perturbation
// theory gives four parts of the error:
//
//   the recurrence   It drops h⁶ φ⁽⁶⁾ / 240. Summing that against φ by parts leaves -Σ (Δu)² / 20,
//                    and Δs φ² / 120 beside each end. This is all of it for a smooth potential.
//   the ends         It takes u = 0 on a wall, which is false for -1 / r: φ u / 12 is missing.
//   the samples      They do not tell where a step or a kink lies: Σ roughness φ².
//   high barriers    One that acts as a wall may begin up to a step earlier: kWallForce φ².
#pragma once

#include "physics/numerov/orbitals.hpp"

namespace krr::numerov {

struct Quality {
  double error;  ///< in the units of the level; meant to exceed the true error, but not by much
  bool bound;    ///< taking the walls away would hardly move the level
};

/// Needs the finished orbital of a state (0 is the lowest), with step * Σφ² = 1, and its level and
/// averages. It cannot know of a feature that no sample shows.
Quality assess(const Profile& profile, Index state, double level, const Averages& averages,
               double step, const double* orbital);

}  // namespace krr::numerov
