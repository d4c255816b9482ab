#include "physics/molecules/rigid.hpp"

#include <cmath>

namespace krr::molecules {
namespace {

/// A frame is linear if it is this close to a line, in Angstrom. Rounding would then decide which
/// way the last rotation points. Keeping that axis costs one row, and loses nothing.
constexpr double kStraight = 1e-7;

/// Three translations, then three rotations about the first atom.
std::vector<double> rigid_motions(const double* positions, Index length) {
  std::vector<double> motions(kRigid * length);
  for (Index axis = 0; axis < 3; ++axis) {
    const Index y = (axis + 1) % 3, z = (axis + 2) % 3;
    for (Index i = 0; i < length; i += 3) {
      motions[axis * length + i + axis] = 1;
      motions[(3 + axis) * length + i + y] = positions[z] - positions[i + z];
      motions[(3 + axis) * length + i + z] = positions[i + y] - positions[y];
    }
  }
  return motions;
}

}  // namespace

Reflections::Reflections(const double* positions, Index atoms, bool wanted)
    : length(3 * atoms), vectors(kRigid * length) {
  if (!wanted) return;
  std::vector<double> motions = rigid_motions(positions, length);
  for (; count < kRigid; ++count) {
    // The motion with the most left of it comes next. Those that are done have nothing left.
    const double* best = nullptr;
    double norm = kStraight;
    for (const double* m = motions.data(); m < motions.data() + motions.size(); m += length) {
      const double rest = std::sqrt(std::inner_product(m + count, m + length, m + count, 0.0));
      if (rest > norm) norm = rest, best = m;
    }
    if (!best) return;
    double* v = &vectors[count * length];
    std::copy(best + count, best + length, v + count);
    const double factor = 1 / std::sqrt(norm * (norm + std::abs(v[count])));
    v[count] += std::copysign(norm, v[count]);
    for (Index i = count; i < length; ++i) v[i] *= factor;
    for (Index m = 0; m < kRigid; ++m) reflect(count, &motions[m * length]);
  }
}

void Reflections::reflect(Index k, double* x) const {
  const double* v = &vectors[k * length];
  const double along = std::inner_product(v, v + length, x, 0.0);
  for (Index i = 0; i < length; ++i) x[i] -= along * v[i];
}

}  // namespace krr::molecules
