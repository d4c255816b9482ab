// Turns shots into orthonormal orbitals. Each result depends only on its own potential and levels.
#pragma once

#include <span>

#include "base/matrix.hpp"
#include "physics/numerov/profile.hpp"
#include "physics/numerov/search.hpp"

namespace krr::numerov {

/// Sums over an orbital with Σφ² = 1, in the units of recurrence.hpp.
struct Averages {
  double kinetic;    ///< Σ (e - s) φ²
  double changes;    ///< Σ (Δu)² from wall to wall, where u = (s - e) φ
  double roughness;  ///< Σ roughness φ²
};

/// Makes one column zero at the walls, of unit norm on a grid of the given step, and positive at
/// its first value that is not zero. Needs a shot at `level`, of any scale, between its ends.
Averages finish_orbital(const Profile& profile, double level, double step, View<double> orbital);

/// Shots at close levels overlap, and at equal levels they coincide. Makes the last column of
/// `orbitals`, at the last of `levels`, orthogonal to the finished ones before it. Returns whether
/// it has changed, and needs finishing again. Needs rising levels, and throws NumericalError if
/// inverse iteration finds no further orbital at the level.
bool separate_orbital(const Potential& potential, std::span<const Level> levels, double step,
                      View<double> orbitals);

}  // namespace krr::numerov
