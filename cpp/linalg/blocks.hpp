// The diagonal blocks of a symmetric matrix, for groups of consecutive rows. All the blocks of one
// matrix lie in one column, each whole and column-major. For single rows that is the diagonal.
#pragma once

#include <functional>

#include "base/matrix.hpp"

namespace krr {

class Partition {
 public:
  /// Group g has the rows from width starts[g] up to width starts[g + 1]. `starts` ascends from 0.
  Partition(const Ids& starts, Index width);

  Index groups() const { return std::ssize(starts_) - 1; }
  Index start(Index g) const { return starts_[g]; }
  Index size(Index g) const { return starts_[g + 1] - starts_[g]; }
  /// The length of a column of blocks.
  Index entries() const { return offsets_.back(); }
  /// Whether each row is a group.
  bool trivial() const { return starts_.back() == groups(); }

  template <class T>
  View<T> block(const View<T>& column, Index g) const {
    return {column.data + offsets_[g], size(g), size(g), size(g), column.low};
  }

 private:
  Ids starts_, offsets_;
};

/// Consecutive groups.
struct Run {
  Index first_group, groups, first_row, rows;
};

/// Calls `body` across threads on runs that cover the groups. A run has at most `rows` rows, or is
/// one larger group.
void for_runs(const Partition& groups, Index rows, const std::function<void(const Run&)>& body);

/// Sets the run's blocks in `column` to those of z z^T. z has the run's rows, and may have more.
template <class T>
void set_blocks(const Partition& groups, const Run& run, View<T> z, View<T> column);

/// Overwrites a symmetric matrix with its inverse. False if it is not positive definite.
template <class T>
bool invert(View<T> a);

}  // namespace krr
