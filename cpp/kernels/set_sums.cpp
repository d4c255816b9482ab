#include "kernels/set_sums.hpp"

#include <atomic>

#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

std::atomic<Index> differences_taken;

/// Consecutive strips of one kind that use the same features.
using Family = std::span<const Strip>;

std::vector<Family> families_of(const Block& block) {
  std::vector<Family> families;
  for (const Strip& strip : block.strips) {
    const Strip* last = families.empty() ? nullptr : &families.back().back();
    if (last && last->kind == strip.kind && last->features == strip.features) {
      families.back() = {families.back().data(), families.back().size() + 1};
    } else {
      families.emplace_back(&strip, 1);
    }
  }
  return families;
}

/// Some of a strip's features.
template <class T>
struct Columns {
  Ids places;
  std::vector<T> weights;  ///< empty without scales

  const T* factors() const { return weights.empty() ? nullptr : weights.data(); }
};

/// A strip as those of one Family see it.
template <class T>
struct Projection {
  const Strip* strip;
  Panels shared;  ///< the features that they use too
  View<T> rest;   ///< each member's distance from zero in the others
};

/// Projects up to `slots` strips at a time.
template <class T>
class Projector {
 public:
  Projector(const Distances<T>& metric, Index slots)
      : metric_(metric),
        gathered_(kStripMembers * metric.space().features(), slots),
        zeros_(Matrix<double>::zeros(kPanel * metric.space().features(), 1)),
        rests_(kStripMembers, slots) {}

  /// For strips that use `features`, as seen by those that use `others`.
  void aim(const Ids& features, const Ids& others) {
    for (Columns<T>* part : {&shared_, &own_}) part->places.clear(), part->weights.clear();
    const std::vector<T>& weights = metric_.feature_weights();
    auto other = others.begin();
    for (Index k = 0; k < std::ssize(features); ++k) {
      while (other != others.end() && *other < features[k]) ++other;
      Columns<T>& part = other != others.end() && *other == features[k] ? shared_ : own_;
      part.places.push_back(k);
      if (!weights.empty()) part.weights.push_back(weights[features[k]]);
    }
  }

  const T* weights() const { return shared_.factors(); }

  Projection<T> project(const Strip& strip, Index slot) const {
    const View<T> rest = rests_.block(0, slot, strip.size(), 1);
    if (own_.places.empty()) {
      fill(rest, 0.0);
    } else {
      const Panels own = gather(strip, own_.places, slot);
      sum_differences(metric_.kernel(), own, {zeros_.data, own.features}, own_.factors(), rest,
                      false);
    }
    return {&strip, gather(strip, shared_.places, slot), rest};
  }

 private:
  Panels gather(const Strip& strip, const Ids& places, Index slot) const {
    if (places.size() == strip.features.size()) return strip.panels();
    const Panels some{gathered_.at(0, slot), std::ssize(places)};
    for (Index i = 0; i < strip.size(); i += kPanel) {
      const double* from = strip.panels().panel(i).data;
      for (double* to = some.panel(i).data; const Index k : places) {
        std::memcpy(to, from + k * kPanel, sizeof(double) * kPanel);
        to += kPanel;
      }
    }
    return some;
  }

  const Distances<T>& metric_;
  Columns<T> shared_, own_;
  Matrix<double> gathered_, zeros_;
  Matrix<T> rests_;
};

/// Column r of `out` becomes the sum of run r of the columns of `values`.
template <class T>
void sum_runs(const View<T> values, const Ids& ends, const View<T> out) {
  for (Index r = 0, first = 0; r < out.cols; first = ends[r++]) {
    const Index end = ends[r];
    generate(out.col_range(r, 1), [=](Index i, Index, auto lanes) {
      Lanes<T> sum = load(values, i, first, lanes);
      for (Index j = first + 1; j < end; ++j) sum += load(values, i, j, lanes);
      return sum;
    });
  }
}

/// One thread's work on a pair of blocks.
template <class T>
class BlockPair {
 public:
  BlockPair(const Distances<T>& metric, std::span<const double> sigmas, const Block& a,
            const Block& b)
      : kernel_(metric.kernel()),
        sigmas_(sigmas),
        same_(&a == &b),
        left_(metric, kHeld),
        right_(metric, 1),
        tiles_(kStripMembers, 3 * kStripMembers),
        sums_(Matrix<T>::zeros(a.size(), std::ssize(sigmas) * b.size())) {
    const std::vector<Family> others = families_of(b);
    for (const Family family : families_of(a)) {
      for (const Family other : others) {
        if (family[0].kind == other[0].kind && !(same_ && other.data() > family.data()))
          add(family, other);
      }
    }
    differences_taken += differences_;
  }

  View<T> sums(Index sigma) const {
    const Index width = sums_.cols / std::ssize(sigmas_);
    return sums_.col_range(sigma * width, width);
  }

 private:
  /// Strips of the first block that stay in cache while those of the second stream past.
  static constexpr Index kHeld = 4;

  void add(Family family, Family others) {
    left_.aim(family[0].features, others[0].features);
    right_.aim(others[0].features, family[0].features);
    for (Index first = 0; first < std::ssize(family); first += kHeld) {
      check_interrupt();
      std::vector<Projection<T>> held;
      for (Index k = first; k < std::min(first + kHeld, std::ssize(family)); ++k) {
        held.push_back(left_.project(family[k], k - first));
      }
      for (const Strip& strip : others) {
        if (same_ && &strip > held.back().strip) break;
        const Projection<T> b = right_.project(strip, 0);
        for (const Projection<T>& a : held) {
          if (!same_ || b.strip <= a.strip) add(a, b);
        }
      }
    }
  }

  void add(const Projection<T>& a, const Projection<T>& b) {
    const View<T> distances = tile(0, a.rest.rows, b.rest.rows);
    generate(distances, [down = a.rest, across = b.rest](Index i, Index j, auto lanes) {
      return load(down, i, 0, lanes) + splat(across(j));
    });
    if (a.shared.features) {
      sum_differences(kernel_, a.shared, b.shared, left_.weights(), distances, true);
    }
    differences_ += distances.rows * distances.cols * a.shared.features;
    const bool mirrored = same_ && a.strip != b.strip;
    for (Index s = 0; s < std::ssize(sigmas_); ++s) {
      const View<T> part = sum_kernel(sigmas_[s], distances, *a.strip, *b.strip), out = sums(s);
      for (Index r = 0; r < part.cols; ++r) {
        for (Index c = 0; c < part.rows; ++c) {
          const Index i = a.strip->owners[r], j = b.strip->owners[c];
          out.set(i, j, out(i, j) + part(c, r));
          if (mirrored) out.set(j, i, out(j, i) + part(c, r));
        }
      }
    }
  }

  /// The kernel, summed over the runs of members in both strips: those of `b` by those of `a`.
  View<T> sum_kernel(double sigma, View<T> distances, const Strip& a, const Strip& b) const {
    const Index runs = std::ssize(b.ends);
    const View<T> values = tile(1, a.size(), b.size()), half = tile(2, a.size(), runs);
    evaluate(kernel_, sigma, distances, values);
    sum_runs(values, b.ends, half);
    const View<T> turned = tile(1, runs, a.size()), whole = tile(2, runs, std::ssize(a.ends));
    copy(half.t(), turned);
    sum_runs(turned, a.ends, whole);
    return whole;
  }

  View<T> tile(Index k, Index rows, Index cols) const {
    return tiles_.block(0, k * kStripMembers, rows, cols);
  }

  Kernel kernel_;
  std::span<const double> sigmas_;
  bool same_;
  Projector<T> left_, right_;
  Matrix<T> tiles_, sums_;
  Index differences_ = 0;
};

}  // namespace

template <class T>
void SetSums<T>::between(const Block& a, const Block& b, const Visitor& visit) const {
  const BlockPair<T> pair(distances_, sigmas_, a, b);
  for (Index s = 0; s < std::ssize(sigmas_); ++s) visit(s, a, b, pair.sums(s));
}

template <class T>
void SetSums<T>::between(const std::vector<Block>& a, const std::vector<Block>& b,
                         const Visitor& visit) const {
  const Index rows = std::ssize(a);
  parallel_for(rows * std::ssize(b), [&](Index item) {
    const Index i = item % rows, j = item / rows;
    if (&a != &b || i >= j) between(a[i], b[j], visit);
  });
}

void kernel_matrix(const Sets& sets, double sigma, View<double> out) {
  const bool symmetric = sets.size() == out.rows;
  const std::vector<Block> rows = pack_sets(sets, id_range(0, out.rows)),
                           cols = pack_sets(sets, id_range(out.rows, sets.size() - out.rows));
  const auto put = [=](Index i, Index j, double value) {
    symmetric ? out.set(std::max(i, j), std::min(i, j), value) : out.set(i, j, value);
  };
  SetSums<double>(sets.members, {sigma})
      .between(rows, symmetric ? rows : cols,
               [&](Index, const Block& a, const Block& b, View<double> values) {
                 scatter(a, b, values, put);
               });
  if (symmetric) fill_symmetric<double>(out, [](Index, Index, View<double>) {});
}

Index member_differences() { return differences_taken; }

template class SetSums<double>;
template class SetSums<Extended>;

}  // namespace krr
