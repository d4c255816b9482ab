// What the observations at points share: their selections, and the cost of a distance.
#pragma once

#include "gram/observations.hpp"
#include "kernels/points.hpp"

namespace krr {

struct PointSelection final : Selection {
  PointSelection(const Space& space, Ids selected, Index rows_of_each)
      : Selection(std::move(selected), rows_of_each), points(space, ids) {}

  const PointSet points;
};

/// For a selection that observations at points have made.
inline const PointSet& points_of(const Selection& selection) {
  return static_cast<const PointSelection&>(selection).points;
}

/// Those of the values alone.
Traits point_traits(const Space& space);

}  // namespace krr
