// The kernel between sets: the sum of k(a, b) over their members a and b of one kind. Each distance
// serves every sigma, and no more of them exist at once than those between two strips.
//
// A distance is the sum of differences over the features that both strips use, plus each member's
// distance from zero in the features that only its own strip uses. No term is negative, so it is as
// accurate as the plain sum. The expanded square does not suit atoms, which lie in tight clusters.
#pragma once

#include <functional>

#include "kernels/members.hpp"

namespace krr {

template <class T>
class SetSums {
 public:
  /// Is given the number of a sigma, two blocks, and the kernel between their sets.
  using Visitor = std::function<void(Index, const Block&, const Block&, View<T>)>;

  /// `space` gives the kernel and the scales.
  SetSums(const Space& space, std::vector<double> sigmas)
      : distances_(space, {}), sigmas_(std::move(sigmas)) {}

  /// For each sigma, on one thread. If `a` is `b`, that takes half the work.
  void between(const Block& a, const Block& b, const Visitor& visit) const;

  /// The same for every pair, across threads. If `a` is `b`, each pair comes in one order only.
  void between(const std::vector<Block>& a, const std::vector<Block>& b,
               const Visitor& visit) const;

 private:
  Distances<T> distances_;
  std::vector<double> sigmas_;
};

/// Calls put(place in the first list, place in the second, value) for what a Visitor is given. Of a
/// block with itself, it takes one triangle.
template <class T, class Put>
void scatter(const Block& a, const Block& b, View<T> values, Put put) {
  for (Index j = 0; j < b.size(); ++j) {
    for (Index i = &a == &b ? j : 0; i < a.size(); ++i) put(a.places[i], b.places[j], values(i, j));
  }
}

/// out = K(the first out.rows sets, the others), or the symmetric K if there are no others.
void kernel_matrix(const Sets& sets, double sigma, View<double> out);

/// How many differences of features all SetSums have taken so far.
Index member_differences();

}  // namespace krr
