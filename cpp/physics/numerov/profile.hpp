// What the error of a level depends on in its potential, found once for all the states.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "physics/numerov/recurrence.hpp"

namespace krr::numerov {

/// Moving a hard wall by one step moves a level by this times φ² at the point beside it, where
/// Σφ² = 1: it is the force φ′² / 2m, in the units of recurrence.hpp.
inline constexpr double kWallForce = 1.0 / 12;

/// A fourth difference needs five points between the walls. On fewer, every bend counts as rough.
inline constexpr Index kFewestPoints = 7;

/// A free point beside a wall.
struct Edge {
  Index point;
  int inward;     ///< +1 or -1, away from the wall
  bool end;       ///< the wall is an end of the grid, so its position is exact
  bool singular;  ///< an end at which the potential diverges, like -1 / r or 1 / r²
};

/// The arrays have an entry for each grid point, and those at both ends are zero.
class Profile {
 public:
  explicit Profile(Index points);

  /// Replaces the contents. Needs as many points as the constructor was given, finite inside.
  void read(const Potential& potential);

  Index points() const { return points_; }
  /// Whether any inner point acts as a wall.
  bool has_barriers() const { return has_barriers_; }
  /// s, where a high barrier keeps its shape up to kWall.
  const double* heights() const { return column(0); }
  /// What happens between the grid points may move a level by up to Σ roughness φ². It is zero
  /// where the samples show a smooth curve, and at most kWallForce.
  const double* roughness() const { return column(1); }
  /// The second difference of the heights, or zero where it would reach an end.
  double bend(Index i) const;
  /// The sudden rise between the inner points `below` and `below + 1` that the roughness allows.
  double jump(Index below) const;
  /// Both ends of the grid, then the sides of the high barriers.
  const std::vector<Edge>& edges() const { return edges_; }
  std::span<const Edge> ends() const { return {edges_.data(), 2}; }

 private:
  double* column(Index j) const;
  void find_roughness();
  void find_edges();

  Index points_;
  bool has_barriers_ = false;
  Matrix<double> columns_;
  std::vector<Edge> edges_;
};

}  // namespace krr::numerov
