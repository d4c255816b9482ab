// Solves a batch of potentials on the grid that they come with, however coarse it is.
#pragma once

#include <string>
#include <vector>

#include "physics/numerov/profile.hpp"
#include "physics/numerov/search.hpp"
#include "physics/numerov/solve.hpp"

namespace krr::numerov {

class Batch {
 public:
  /// Takes the arguments of solve(), and fills `states` for each potential whose states are all
  /// resolved. Throws std::invalid_argument for a value inside the walls that is not finite.
  Batch(View<double> v, double step, double mass, const States& states);

  Potential potential(Index p) const { return {v_.at(0, p), v_.rows, minima_[p], scale_}; }
  /// What a message calls potential p.
  std::string name(Index p) const;
  /// How many of its lowest states have four points per wavelength.
  Index resolved(Index p) const;
  /// The largest error of its levels, as a share of the level's kinetic energy. It is infinite
  /// unless all are resolved.
  double worst_share(Index p) const;

 private:
  template <class Body>
  void each_potential(Body body) const;
  template <class P>
  void shoot_all();
  void finish(Index pair, const Profile& profile);
  void complete(Index p);
  void require_finite() const;

  View<double> v_;
  double step_, scale_;
  States states_;
  std::vector<double> minima_;
  std::vector<Level> levels_;
  std::vector<double> shares_;  ///< each level's error over its kinetic energy
};

}  // namespace krr::numerov
