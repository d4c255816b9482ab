#include "kernels/members.hpp"

#include <cstdint>

#include "base/threads.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

/// Enough to fill most strips, and few enough to give every thread some pairs of blocks.
constexpr Index kBlockSets = 96, kBlockMembers = 2048;

/// A bit for each feature that is not zero.
class Pattern {
 public:
  explicit Pattern(Index features) : words_(ceil_div(features, 64)) {}

  void add(View<double> point) {
    for (Index first = 0; first < point.rows; first += 64) {
      const Index count = std::min<Index>(64, point.rows - first);
      std::uint64_t word = 0;
      for (Index k = 0; k < count; ++k) word |= std::uint64_t{point.data[first + k] != 0} << k;
      words_[first / 64] |= word;
    }
  }

  void add(const Pattern& other) {
    for (std::size_t w = 0; w < words_.size(); ++w) words_[w] |= other.words_[w];
  }

  Ids features() const {
    Ids all;
    for (Index k = 0; k < 64 * std::ssize(words_); ++k) {
      if (words_[k / 64] >> k % 64 & 1) all.push_back(k);
    }
    return all;
  }

  bool operator==(const Pattern& other) const { return words_ == other.words_; }
  bool operator<(const Pattern& other) const { return words_ < other.words_; }

 private:
  std::vector<std::uint64_t> words_;
};

struct Member {
  Index kind, id, owner;
  Pattern pattern;
};

Strip make_strip(const Space& space, std::span<const Member> members, const Pattern& pattern) {
  const Index n = std::ssize(members);
  Strip strip{members[0].kind, pattern.features(), {}, {}, {}};
  for (Index i = 0; i < n; ++i) {
    if (i + 1 < n && members[i + 1].owner == members[i].owner) continue;
    strip.ends.push_back(i + 1);
    strip.owners.push_back(members[i].owner);
  }
  const Index used = std::ssize(strip.features);
  strip.memory = Matrix<double>(kPanel * used * ceil_div(n, kPanel), 1);
  const Matrix<double> rows(used, kPanel);
  for (Index i = 0; used && i < n; i += kPanel) {
    for (Index r = 0; r < kPanel; ++r) {
      const double* from = space.point(members[std::min(i + r, n - 1)].id);
      double* to = rows.at(0, r);
      for (Index k = 0; k < used; ++k) to[k] = from[strip.features[k]];
    }
    transpose(rows, strip.panels().panel(i));
  }
  return strip;
}

}  // namespace

Block::Block(const Sets& sets, std::span<const Index> ids, Ids chosen) : places(std::move(chosen)) {
  const Space& space = sets.members;
  std::vector<Member> members;
  for (Index owner = 0; owner < size(); ++owner) {
    const Index set = ids[places[owner]];
    for (Index id = sets.starts[set]; id < sets.starts[set + 1]; ++id) {
      members.push_back({sets.kinds[id], id, owner, Pattern(space.features())});
      members.back().pattern.add(space.column(id));
    }
  }
  std::ranges::stable_sort(members, [](const Member& a, const Member& b) {
    return a.kind != b.kind ? a.kind < b.kind : a.pattern < b.pattern;
  });

  // A strip grows by whole panels, for as long as they use the same features.
  const Index n = std::ssize(members);
  for (Index first = 0, end = 0; first < n; first = end) {
    const auto fits = [&](Index i) { return i < n && members[i].kind == members[first].kind; };
    Pattern shared(space.features());
    while (fits(end) && end - first < kStripMembers) {
      Pattern next(space.features());
      Index stop = end;
      while (fits(stop) && stop < end + kTileAlignment) next.add(members[stop++].pattern);
      if (end > first && next != shared) break;
      shared = next;
      end = stop;
    }
    strips.push_back(make_strip(space, std::span(members).subspan(first, end - first), shared));
  }
}

std::vector<Ids> divide_sets(const Sets& sets, std::span<const Index> ids) {
  std::vector<Pattern> patterns(ids.size(), Pattern(sets.members.features()));
  parallel_chunks(std::ssize(ids), kBlockSets, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      for (Index id = sets.starts[ids[i]]; id < sets.starts[ids[i] + 1]; ++id) {
        patterns[i].add(sets.members.column(id));
      }
    }
  });
  Ids order = id_range(0, std::ssize(ids));
  std::ranges::stable_sort(order, [&](Index a, Index b) { return patterns[a] < patterns[b]; });
  std::vector<Ids> blocks;
  for (Index members = kBlockMembers; const Index place : order) {
    if (members >= kBlockMembers || std::ssize(blocks.back()) == kBlockSets) {
      blocks.emplace_back();
      members = 0;
    }
    blocks.back().push_back(place);
    members += sets.count(ids[place]);
  }
  return blocks;
}

std::vector<Block> pack_sets(const Sets& sets, std::span<const Index> ids) {
  const std::vector<Ids> places = divide_sets(sets, ids);
  std::vector<Block> blocks(places.size());
  parallel_for(std::ssize(blocks), [&](Index k) { blocks[k] = Block(sets, ids, places[k]); });
  return blocks;
}

}  // namespace krr
