#include "kernels/pulls.hpp"

#include "linalg/tile.hpp"

namespace krr {
namespace {

template <class T, bool L1>
KRR_INLINE Lanes<T> step(Vec z, double x) {
  if constexpr (L1) {
    return select(z > x, splat(1.0), select(z < x, splat(-1.0), Vec{}));
  } else {
    return difference<T>(z, splat(x));
  }
}

template <class T, bool L1>
void add_moved_pulls_in(const PointSet& x, Index i0, Index j0, const View<double> moves,
                        const View<T> weights, const View<T> sums) {
  const Index d = x.panel(0).cols;
  const double* first = x.panel(j0).data;
  for_col_tiles<4>(sums.cols, [=, &x](auto width, Index k) __attribute__((flatten)) {
    constexpr int cols = decltype(width)::value;
    for (Index i = 0; i < weights.rows; i += kLanes) {
      Vec here[cols], moved[cols];
      Index offsets[cols];
      Lanes<T> pulls[cols] = {};
      KRR_UNROLL for (int c = 0; c < cols; ++c) {
        offsets[c] = (k + c) % d * kPanel;
        here[c] = load(x.panel(i0 + i), 0, (k + c) % d);
        moved[c] = load(moves, i0 + i, k + c);
      }
      for (Index start = 0; start < weights.cols; start += kPanel) {
        const double* there = first + start * d;
        for (Index j = 0; j < std::min(kPanel, weights.cols - start); ++j) {
          const Lanes<T> weight = load(weights, i, start + j);
          KRR_UNROLL for (int c = 0; c < cols; ++c) {
            accumulate(pulls[c], weight * step<T, L1>(here[c], there[j + offsets[c]]),
                       difference<T>(moved[c], splat(*moves.at(j0 + start + j, k + c))));
          }
        }
      }
      KRR_UNROLL for (int c = 0; c < cols; ++c) {
        store(sums, i, k + c, load(sums, i, k + c) + settle(pulls[c]));
      }
    }
  });
}

template <class T, bool L1>
void add_pulls_in(const PointSet& z, Index i0, const PointSet& x, Index j0, const View<T> weights,
                  const View<T> sums) {
  const double* first = x.panel(j0).data;
  for_col_tiles(sums.cols, [=, &z](auto width, Index k) __attribute__((flatten)) {
    constexpr int cols = decltype(width)::value;
    for (Index i = 0; i < weights.rows; i += kLanes) {
      Vec here[cols];
      Lanes<T> pulls[cols] = {};
      KRR_UNROLL for (int c = 0; c < cols; ++c) here[c] = load(z.panel(i0 + i), 0, k + c);
      for (Index start = 0; start < weights.cols; start += kPanel) {
        const double* there = first + start * sums.cols + k * kPanel;
        for (Index j = 0; j < std::min(kPanel, weights.cols - start); ++j) {
          const Lanes<T> weight = load(weights, i, start + j);
          KRR_UNROLL for (int c = 0; c < cols; ++c) {
            accumulate(pulls[c], weight, step<T, L1>(here[c], there[j + c * kPanel]));
          }
        }
      }
      KRR_UNROLL for (int c = 0; c < cols; ++c)
          store(sums, i, k + c, load(sums, i, k + c) + settle(pulls[c]));
    }
  });
}

}  // namespace

template <class T>
void add_pulls(Kernel kernel, const PointSet& z, Index i0, const PointSet& x, Index j0,
               View<T> weights, View<T> sums) {
  (uses_l1(kernel) ? add_pulls_in<T, true> : add_pulls_in<T, false>)(z, i0, x, j0, weights, sums);
}

template <class T>
void add_moved_pulls(Kernel kernel, const PointSet& x, Index i0, Index j0, View<double> moves,
                     View<T> weights, View<T> sums) {
  (uses_l1(kernel) ? add_moved_pulls_in<T, true> : add_moved_pulls_in<T, false>)(x, i0, j0, moves,
                                                                                 weights, sums);
}

template <class T>
T pull_factor(const Distances<T>& distances, Index k) {
  const auto& weights = distances.feature_weights();
  return T(uses_l1(distances.kernel()) ? 1.0 : 2.0) * (weights.empty() ? T(1.0) : weights[k]);
}

#define INSTANTIATE(T)                                                                        \
  template void add_pulls(Kernel, const PointSet&, Index, const PointSet&, Index, View<T>,    \
                          View<T>);                                                           \
  template void add_moved_pulls(Kernel, const PointSet&, Index, Index, View<double>, View<T>, \
                                View<T>);                                                     \
  template T pull_factor(const Distances<T>&, Index);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
