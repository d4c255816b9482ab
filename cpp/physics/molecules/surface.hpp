// A fitted potential energy surface. A geometry costs O(frames x features), with the training
// frames in the vector lanes. Its results depend neither on the other geometries nor on the
// threads, and several callers may use one Surface at once.
#pragma once

#include <memory>

#include "physics/molecules/fragments.hpp"

namespace krr::molecules {

/// What Frames::fold() gives, with the kernel that it belongs to. It refers to both matrices.
struct Folded {
  Fragments kernel;
  double sigma;
  View<double> features;
  View<Extended> moments;
  /// The energy's constant, in two parts. The first may cancel most of the sum over the centres.
  Extended intercept;
  double offset;
};

class Surface {
 public:
  static std::unique_ptr<Surface> make(Folded folded, bool extended);
  virtual ~Surface() = default;

  /// All views have a column for each geometry. `gaps` has a row for each term: the squared
  /// distance to the nearest training fragment, for the copy that has none as near as the others.
  /// If `limits` is not null, it has one for each gap and then one for the inverse distance of each
  /// pair, and `outside` tells for each geometry whether one of them is passed or not a number.
  virtual void evaluate(View<double> positions, View<double> energies, View<double> forces,
                        View<double> gaps, const double* limits, bool* outside) const = 0;
  /// The second derivatives of the energy at one geometry: 3N by 3N, and exactly symmetric.
  virtual void hessian(const double* positions, View<double> out) const = 0;

  const Folded folded;

 protected:
  explicit Surface(Folded given) : folded(std::move(given)) {}
};

/// Surface::hessian(), given the derivative of the energy by each feature.
template <class T>
void write_hessian(const Folded& folded, const Geometry& geometry, const std::vector<T>& field,
                   View<double> out);

/// Entry (i, j) in the precision T.
template <class T>
T narrowed(const View<Extended>& values, Index i, Index j) {
  if constexpr (kIsExtended<T>) {
    return values(i, j);
  } else {
    return values(i, j).hi;
  }
}

}  // namespace krr::molecules
