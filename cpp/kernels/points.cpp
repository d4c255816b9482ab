#include "kernels/points.hpp"

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "kernels/expanded_square.hpp"
#include "linalg/tile.hpp"

namespace krr {
namespace {

static_assert(kTileAlignment % kPanel == 0);

KRR_INLINE void add_term(Vec& sum, Vec term) { sum += term; }
KRR_INLINE void add_term(Twofold<Vec>& sum, Twofold<Vec> term) {
  const auto total = two_sum(sum.hi, term.hi);
  sum = {total.hi, sum.lo + (total.lo + term.lo)};
}

template <class T, class Shape, bool L1, bool Weighted>
__attribute__((noinline, flatten)) void distance_tile(const View<double>& a, const View<double>& b,
                                                      const T* weights, const View<T>& out,
                                                      bool keep) {
  // Steps known at compile time leave the registers to the sums.
  const View<double> left{a.data, a.rows, a.cols, kPanel}, right{b.data, b.rows, b.cols, kPanel};
  Shape tile;
  tile.run(left, right.t(), a.cols, [=](Lanes<T>& sum, Vec x, Vec z, Index k) {
    const Lanes<T> step = difference<T>(x, z);
    if constexpr (L1 && Weighted) {
      accumulate(sum, abs(step), splat(weights[k]));
    } else if constexpr (L1) {
      add_term(sum, abs(step));
    } else {
      accumulate(sum, step, Weighted ? step * splat(weights[k]) : step);
    }
  });
  tile.write(out, keep, 1.0);
}

template <class T, bool L1, bool Weighted>
void sum_tiles(Panels a, Panels b, const T* weights, View<T> out, bool add) {
  const Index features = a.features;
  const Index depth = ceil_div(features, ceil_div(features, kDepth<T>));
  for (Index k = 0; k < features; k += depth) {
    const auto run = [&]<class Shape>(std::type_identity<Shape>, Index i, Index j, Index cols) {
      distance_tile<T, Shape, L1, Weighted>(
          a.panel(i).col_range(k, depth), b.panel(j).col_range(k, depth),
          Weighted ? weights + k : nullptr, out.block(i, j, kPanel, cols), add || k > 0);
    };
    // With sixteen registers, the usual tile leaves none for the difference, and runs at half
    // speed.
    const Index flat = kLanes == 4 && !kIsExtended<T> ? out.cols - out.cols % kPanel : 0;
    if constexpr (kLanes == 4 && !kIsExtended<T>) {
      for (Index j = 0; j < flat; j += kPanel) {
        for (Index i = 0; i < out.rows; i += kLanes) {
          run(std::type_identity<Tile<T, 1, kPanel>>{}, i, j, kPanel);
        }
      }
    }
    const auto strip = [&](auto width, Index j) {
      for_row_tiles<T, width>(0, out.rows, [&](auto shape, Index i) { run(shape, i, j, width); });
    };
    for_col_tiles(out.cols, strip, flat);
  }
}

}  // namespace

PointSet::PointSet(const Space& space, Ids ids)
    : ids_(std::move(ids)),
      features_(space.features()),
      last_id_(ids_.empty() ? -1 : *std::max_element(ids_.begin(), ids_.end())),
      panels_(kPanel * features_ * ceil_div(size(), kPanel), 1) {
  parallel_chunks(size(), kPanel * ceil_div(4096, features_ + 1), [&](Index first, Index count) {
    const Matrix<double> rows(features_, kPanel);
    for (Index i = first; i < first + count; i += kPanel) {
      for (Index r = 0; r < kPanel; ++r) {
        std::copy_n(space.point(ids_[std::min(i + r, size() - 1)]), features_, rows.at(0, r));
      }
      transpose(rows, panel(i));
    }
  });
}

View<double> Panels::panel(Index i) const {
  const Index offset = i % kPanel;
  return {data + (i - offset) * features + offset, kPanel - offset, features, kPanel};
}

template <class T>
void sum_differences(Kernel kernel, Panels a, Panels b, const T* weights, View<T> out, bool add) {
  const auto sum = uses_l1(kernel)
                       ? (weights ? sum_tiles<T, true, true> : sum_tiles<T, true, false>)
                       : (weights ? sum_tiles<T, false, true> : sum_tiles<T, false, false>);
  sum(a, b, weights, out, add);
}

template <class T>
Distances<T>::Distances(Space space) : Distances(std::move(space), {}) {
  if constexpr (!kIsExtended<T>) {
    centre_ = expansion_centre(space_, weights_.empty() ? nullptr : weights_.data());
  }
}

template <class T>
Distances<T>::Distances(Space space, std::vector<double> centre)
    : space_(std::move(space)), centre_(std::move(centre)) {
  // Scaling differences, not coordinates, keeps them exact.
  for (const T scale : space_.scales) {
    weights_.push_back(T(1.0) / (uses_l1(kernel()) ? scale : scale * scale));
  }
}

template <class T>
void Distances<T>::tabulate() {
  const PointSet all(space_, id_range(0, space_.points.cols));
  Matrix<T> table(all.size(), all.size());
  fill_symmetric<T>(table, [&](Index i, Index j, View<T> out) { tile(all, i, all, j, out); });
  table_ = std::move(table);
}

template <class T>
void Distances<T>::tile(const PointSet& a, Index i0, const PointSet& b, Index j0,
                        const View<T> out) const {
  const Index *rows = a.ids().data() + i0, *cols = b.ids().data() + j0;
  ensure(i0 % kTileAlignment == 0 && j0 % kTileAlignment == 0, "an aligned tile");
  if (a.last_id() < table_.rows && b.last_id() < table_.rows) {
    for (Index j = 0; j < out.cols; ++j) {
      gather_rows(table_.col_range(cols[j], 1), rows, out.col_range(j, 1));
    }
    return;
  }
  const T* weights = weights_.empty() ? nullptr : weights_.data();
  if constexpr (!kIsExtended<T>) {
    if (!centre_.empty()) {
      return void(sum_expanded(a.panels(i0), b.panels(j0), centre_.data(), weights, out));
    }
  }
  sum_differences(kernel(), a.panels(i0), b.panels(j0), weights, out, false);
}

template void sum_differences(Kernel, Panels, Panels, const double*, View<double>, bool);
template void sum_differences(Kernel, Panels, Panels, const Extended*, View<Extended>, bool);
template class Distances<double>;
template class Distances<Extended>;

}  // namespace krr
