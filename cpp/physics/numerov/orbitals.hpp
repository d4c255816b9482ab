// Turns shots into orthonormal orbitals.
#pragma once

#include <span>

#include "base/matrix.hpp"
#include "physics/numerov/search.hpp"

namespace krr::numerov {

/// Makes one column zero at the walls, of unit norm on a grid of the given step, and positive at
/// its first value that is not zero. Returns its kinetic energy, in the units of `level`.
double finish_orbital(const Potential& potential, double level, double step, View<double> orbital);

/// Shots at close levels overlap, and at equal levels they coincide. Makes the last column of
/// `orbitals`, at the last of `levels`, orthogonal to the finished ones before it. Returns whether
/// it has changed, and needs finishing again.
bool separate_orbital(const Potential& potential, std::span<const Level> levels, double step,
                      View<double> orbitals);

}  // namespace krr::numerov
