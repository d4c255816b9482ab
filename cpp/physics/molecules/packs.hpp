// A selection of Frames, with the geometries of kLanes frames interleaved, and the linear maps
// between a frame's components and the distances of its pairs.
#pragma once

#include <map>
#include <mutex>

#include "base/lanes.hpp"
#include "physics/molecules/frames.hpp"
#include "physics/molecules/rigid.hpp"

namespace krr::molecules {

/// Where each part of a frame's numbers starts. The features come first.
struct Layout {
  explicit Layout(const Fragments& kernel)
      : slopes(kernel.features()),
        directions(2 * slopes),
        logs(directions + 3 * kernel.pairs()),
        reflections(logs + kernel.pairs()),
        size(reflections + kRigid * 3 * kernel.atoms) {}

  Index slopes, directions, logs, reflections, size;
};

/// The numbers of kLanes frames, one in each lane.
struct Pack {
  const double* data;
  KRR_INLINE Vec operator[](Index k) const { return load(data + k * kLanes); }
};

/// The numbers of one frame, in every lane.
struct Single {
  const double* data;
  KRR_INLINE Vec operator[](Index k) const { return splat(data[k * kLanes]); }
};

/// A run is a stretch of rows of one frame.
struct Runs final : Selection {
  Runs(const Frames& frames, Ids selected);

  Index count() const { return std::ssize(starts) - 1; }
  Index run_of(Index row) const {
    return std::ranges::upper_bound(starts, row) - starts.begin() - 1;
  }
  /// Of runs kLanes k, kLanes k + 1, ... The last run fills any spare lanes.
  Pack pack(Index k) const { return {packs.at(0, k * layout.size)}; }
  Single single(Index run) const { return {pack(run / kLanes).data + run % kLanes}; }

  /// Calls visit(row, lane) for the rows of pack k from `first` up to `end`.
  template <class Visit>
  KRR_INLINE void each_row(Index k, Index first, Index end, Visit visit) const {
    for (Index run = k * kLanes; run < std::min((k + 1) * kLanes, count()); ++run) {
      const Index stop = std::min(starts[run + 1], end);
      for (Index row = std::max(starts[run], first); row < stop; ++row) visit(row, run % kLanes);
    }
  }

  Layout layout;
  Ids starts;      ///< of each run, and the end of the last
  Ids components;  ///< of each row
  bool has_gradients = false;
  Matrix<double> packs;
  mutable std::mutex mutex;
  mutable std::map<double, std::vector<double>> magnitudes;  ///< for each sigma so far
};

inline const Runs& runs_of(const Selection& selection) {
  return static_cast<const Runs&>(selection);
}

template <class T>
KRR_INLINE T lane_of(const Lanes<T>& x, Index lane) {
  if constexpr (kIsExtended<T>) {
    return {x.hi[lane], x.lo[lane]};
  } else {
    return x[lane];
  }
}

// The maps act on Cols vectors at once: entry k of vector c is x[k * Cols + c].

template <class T, int Cols, class Frame>
KRR_INLINE void reflect(Frame frame, Index at, Index length, Lanes<T>* x) {
  Lanes<T> along[Cols] = {};
  for (Index i = 0; i < length; ++i) {
    const Lanes<T> v = frame[at + i];
    KRR_UNROLL for (int c = 0; c < Cols; ++c) accumulate(along[c], v, x[i * Cols + c]);
  }
  KRR_UNROLL for (int c = 0; c < Cols; ++c) along[c] = -settle(along[c]);
  for (Index i = 0; i < length; ++i) {
    const Lanes<T> v = frame[at + i];
    KRR_UNROLL for (int c = 0; c < Cols; ++c) x[i * Cols + c] =
        mul_add(v, along[c], x[i * Cols + c]);
  }
}

/// How each pair's distance changes for a motion with the 3N components `x`, which are overwritten.
template <class T, int Cols, class Frame>
void to_pairs(const Fragments& kernel, Frame frame, Lanes<T>* x, Lanes<T>* pairs) {
  const Layout at(kernel);
  const Index length = 3 * kernel.atoms;
  for (Index k = kRigid; k--;) reflect<T, Cols>(frame, at.reflections + k * length, length, x);
  for (Index k = 0; k < kernel.pairs(); ++k) {
    const Lanes<T>*a = x + 3 * Cols * kernel.ends[k][0], *b = x + 3 * Cols * kernel.ends[k][1];
    Lanes<T> sums[Cols] = {};
    KRR_UNROLL for (int i = 0; i < 3; ++i) {
      const Lanes<T> d = frame[at.directions + 3 * k + i];
      KRR_UNROLL for (int c = 0; c < Cols; ++c)
          accumulate(sums[c], d, a[i * Cols + c] - b[i * Cols + c]);
    }
    KRR_UNROLL for (int c = 0; c < Cols; ++c) pairs[k * Cols + c] = settle(sums[c]);
  }
}

/// The transpose: the components of the gradient, given the derivatives by the distances.
template <class T, int Cols>
void from_pairs(const Fragments& kernel, Pack frame, const Lanes<T>* pairs, Lanes<T>* x) {
  const Layout at(kernel);
  const Index length = 3 * kernel.atoms;
  std::fill_n(x, length * Cols, Lanes<T>{});
  for (Index k = 0; k < kernel.pairs(); ++k) {
    Lanes<T>*a = x + 3 * Cols * kernel.ends[k][0], *b = x + 3 * Cols * kernel.ends[k][1];
    Lanes<T> pulls[Cols];
    KRR_UNROLL for (int c = 0; c < Cols; ++c) pulls[c] = pairs[k * Cols + c];
    KRR_UNROLL for (int i = 0; i < 3; ++i) {
      const Lanes<T> d = frame[at.directions + 3 * k + i];
      KRR_UNROLL for (int c = 0; c < Cols; ++c) {
        a[i * Cols + c] = mul_add(d, pulls[c], a[i * Cols + c]);
        b[i * Cols + c] = mul_add(-d, pulls[c], b[i * Cols + c]);
      }
    }
  }
  for (Index k = 0; k < kRigid; ++k)
    reflect<T, Cols>(frame, at.reflections + k * length, length, x);
}

/// Folds coefficients of rows `first`, `first` + 1, ... of one run into *moments*: a dipole along
/// each feature, and last the charge, which is the energy's coefficient. Both matrices have a row
/// for each function.
template <class T>
void fold_run(const Fragments& kernel, const Runs& runs, Index first, View<T> coefficients,
              View<T> moments);

/// The moments of those rows themselves, one function for each.
template <class T>
Matrix<T> fold_rows(const Fragments& kernel, const Runs& runs, Index first, Index count);

/// The moments of all runs side by side. Missing last coefficients count as zero.
template <class T>
Matrix<T> fold_all(const Fragments& kernel, const Runs& runs, View<T> coefficients);

}  // namespace krr::molecules
