// Sets of points, and their members packed for distances.
//
// Descriptors of atoms are zero wherever an element is not nearby, so members that are zero in the
// same features are packed together, without those features.
#pragma once

#include <span>

#include "kernels/points.hpp"

namespace krr {

/// The caller's sets. None is empty. It owns no features.
struct Sets {
  Space members;
  Ids starts;  ///< the first member of each set, and the end of the last
  Ids kinds;   ///< of each member

  Index size() const { return std::ssize(starts) - 1; }
  Index count(Index id) const { return starts[id + 1] - starts[id]; }
};

/// A Strip has at most this many members, so that two of them stay in the second-level cache.
inline constexpr Index kStripMembers = 96;

/// Members of one kind.
struct Strip {
  Index kind;
  Ids features;  ///< ascending; in all others, every member here is zero
  /// Run r of the members ends before ends[r], and belongs to set owners[r] of the Block.
  Ids ends, owners;
  Matrix<double> memory;

  Index size() const { return ends.back(); }
  Panels panels() const { return {memory.data, std::ssize(features)}; }
};

/// A private copy of a few of the sets in a list.
struct Block {
  /// `chosen` are places in `ids`.
  Block(const Sets& sets, std::span<const Index> ids, Ids chosen);
  Block() = default;

  Index size() const { return std::ssize(places); }

  Ids places;
  std::vector<Strip> strips;
};

/// Divides the places in `ids` among blocks, with sets that use the same features together. The
/// result depends on the sets alone.
std::vector<Ids> divide_sets(const Sets& sets, std::span<const Index> ids);

/// Those blocks, made across threads.
std::vector<Block> pack_sets(const Sets& sets, std::span<const Index> ids);

}  // namespace krr
