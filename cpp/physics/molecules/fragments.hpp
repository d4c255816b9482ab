// The kernel between two geometries of one molecule: a weighted sum of radial terms, each on the
// distances within one kind of fragment. docs/force-fields.md gives the reasons.
//
// A distance r becomes the feature s (1 - (r0 / r)^q) / q, which is s log(r / r0) at q = 0. With
// x_c the features of copy c, a term is w times the sum of k(x_c, pi y_c') over all copies c and c'
// and all symmetries pi. The features, their slopes and the directions of the pairs are float64
// numbers that both precisions take as exact, so the kernel is definite in both.
#pragma once

#include <array>
#include <vector>

#include "base/matrix.hpp"

namespace krr::molecules {

/// The symmetries must form a group, and leave the three vectors of parameters as they are.
struct Fragment {
  double weight;
  Ids pairs;       ///< for each copy in turn, the pair of atoms behind each feature
  Ids symmetries;  ///< for each in turn, a permutation of the features
  std::vector<double> log_lengths, scales, powers;  ///< log r0, s and q of each feature

  Index size() const { return std::ssize(log_lengths); }
  Index copies() const { return std::ssize(pairs) / size(); }
  /// A view is a copy under a symmetry. Those of one copy are consecutive.
  Index views() const { return copies() * std::ssize(symmetries) / size(); }
  /// Tuning moves log w, then each log s, then each q.
  Index slots() const { return 1 + 2 * size(); }
};

/// The feature over its scale, given log(r / r0).
double stretch(double log_ratio, double power);

/// All the terms. Their features are numbered through: by term, then by copy.
struct Fragments {
  /// Throws std::invalid_argument if a number is out of range.
  Fragments(Index n_atoms, std::vector<std::array<Index, 2>> pair_ends, std::vector<Fragment> all);

  Index pairs() const { return std::ssize(ends); }
  Index features() const { return std::ssize(pair_of); }

  Index atoms;
  std::vector<std::array<Index, 2>> ends;  ///< the atoms of each pair
  std::vector<Fragment> terms;
  Ids first, first_slot;  ///< the first feature and slot of each term
  Ids pair_of;            ///< each feature
  /// For each term, the feature at each place of each view.
  std::vector<std::vector<int>> viewed;
  Index slots = 0;
};

/// What the kernel needs of one geometry.
struct Geometry {
  /// `positions` has three numbers for each atom. No two atoms may coincide.
  Geometry(const Fragments& kernel, const double* positions);

  std::vector<double> distances, logs;   ///< of each pair
  std::vector<double> directions;        ///< from its second atom to its first, three numbers each
  std::vector<double> features, slopes;  ///< the slopes are by the distance
};

}  // namespace krr::molecules
