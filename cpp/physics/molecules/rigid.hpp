// An orthogonal change of a frame's 3N coordinates whose first axes are its rigid motions. No force
// has a part along those, so leaving them out is exact and saves up to half of a factorisation.
#pragma once

#include <vector>

#include "base/matrix.hpp"

namespace krr::molecules {

inline constexpr Index kRigid = 6;

/// Q^T = H_5 ... H_0, where H_k = 1 - v_k v_k^T.
struct Reflections {
  /// Without `wanted`, Q is the identity.
  Reflections(const double* positions, Index atoms, bool wanted);

  /// x <- H_k x.
  void reflect(Index k, double* x) const;

  Index length;                 ///< 3N
  Index count = 0;              ///< six rigid motions, or five for a linear frame
  std::vector<double> vectors;  ///< each v_k in turn. It is zero from `count` on.
};

}  // namespace krr::molecules
