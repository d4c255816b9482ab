#include "physics/molecules/packs.hpp"

#include "base/threads.hpp"

namespace krr::molecules {

Runs::Runs(const Frames& frames, Ids selected)
    : Selection(std::move(selected), 1), layout(frames.kernel) {
  const Measured& measured = frames.measured;
  for (Index row = 0; row < rows(); ++row) {
    const Index frame = measured.frames[ids[row]];
    if (row == 0 || frame != measured.frames[ids[row - 1]]) starts.push_back(row);
    components.push_back(measured.components[ids[row]]);
    has_gradients |= components.back() > 0;
  }
  starts.push_back(rows());
  packs = Matrix<double>(kLanes, layout.size * ceil_div(count(), kLanes));
  parallel_chunks(whole_vectors(count()), 4 * kLanes, [&](Index first, Index length) {
    for (Index run = first; run < first + length; ++run) {
      const Index frame = measured.frames[ids[starts[std::min(run, count() - 1)]]];
      const double* positions = measured.positions.at(0, frame);
      const Geometry g(frames.kernel, positions);
      const Reflections axes(positions, frames.kernel.atoms, measured.reflected[frame]);
      double* out = packs.at(run % kLanes, run / kLanes * layout.size);
      for (const auto* part : {&g.features, &g.slopes, &g.directions, &g.logs, &axes.vectors}) {
        for (const double value : *part) *out = value, out += kLanes;
      }
    }
  });
}

template <class T>
void fold_run(const Fragments& kernel, const Runs& runs, Index first, View<T> coefficients,
              View<T> moments) {
  const Single frame = runs.single(runs.run_of(first));
  std::vector<Lanes<T>> x(1 + 3 * kernel.atoms), pairs(kernel.pairs());
  for_lanes(moments.rows, [&](Index i, auto lanes) {
    std::ranges::fill(x, Lanes<T>{});
    for (Index j = 0; j < coefficients.cols; ++j) {
      x[runs.components[first + j]] += load(coefficients, i, j, lanes);
    }
    to_pairs<T, 1>(kernel, frame, &x[1], pairs.data());
    for (Index f = 0; f < kernel.features(); ++f) {
      const Lanes<T> slope = frame[runs.layout.slopes + f];
      store(moments, i, f, slope * pairs[kernel.pair_of[f]], lanes);
    }
    store(moments, i, kernel.features(), x[0], lanes);
  });
}

template <class T>
Matrix<T> fold_rows(const Fragments& kernel, const Runs& runs, Index first, Index count) {
  const auto identity = Matrix<T>::zeros(count, count);
  for (Index k = 0; k < count; ++k) identity.set(k, k, 1.0);
  Matrix<T> moments(count, kernel.features() + 1);
  fold_run<T>(kernel, runs, first, identity, moments);
  return moments;
}

template <class T>
Matrix<T> fold_all(const Fragments& kernel, const Runs& runs, View<T> coefficients) {
  const Index each = kernel.features() + 1, count = runs.run_of(coefficients.cols - 1) + 1;
  Matrix<T> moments(coefficients.rows, count * each);
  parallel_for(count, [&](Index run) {
    const Index first = runs.starts[run];
    fold_run(kernel, runs, first, coefficients.col_range(first, runs.starts[run + 1] - first),
             moments.col_range(run * each, each));
  });
  return moments;
}

#define INSTANTIATE(T)                                                       \
  template Matrix<T> fold_rows(const Fragments&, const Runs&, Index, Index); \
  template Matrix<T> fold_all(const Fragments&, const Runs&, View<T>);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr::molecules
