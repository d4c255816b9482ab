#include "gram/gradient_system.hpp"

#include "base/centre.hpp"
#include "base/threads.hpp"
#include "kernels/assembly.hpp"
#include "linalg/multiply.hpp"

namespace krr {

template <class T>
Matrix<T> inverse_scales(const Space& space) {
  Matrix<T> factors(space.features(), 1);
  for (Index k = 0; k < factors.rows; ++k) {
    factors.set(k, 0, T(1.0) / T(space.scales.empty() ? 1 : space.scales[k]));
  }
  return factors;
}

template <class T>
Matrix<T> centred_points(const Space& space, const Ids& ids) {
  const Matrix<double> chosen(space.features(), std::ssize(ids));
  for (Index j = 0; j < chosen.cols; ++j) copy(space.column(ids[j]), chosen.col_range(j, 1));
  Matrix<T> points = centred<T>(chosen, mean_column(chosen));
  if (!space.scales.empty()) scale_rows<T>(inverse_scales<T>(space), points);
  return points;
}

template <class T>
void Links<T>::convert(Kernel kernel, double sigma, Index first, Index count) const {
  const View<T> distances = k.col_range(first, count);
  evaluate(kernel, sigma, distances, b.col_range(first, count), 2);
  scale<T>(4.0, b.col_range(first, count));
  evaluate(kernel, sigma, distances, a.col_range(first, count), 1);
  scale<T>(-2.0, a.col_range(first, count));
  evaluate(kernel, sigma, distances, distances);
}

template <class T>
void Links<T>::write_column(Index first, Index j, const View<T> steps, Index entry,
                            const View<T> field) const {
  const auto part = [&](View<T> all) { return all.block(first, j, field.rows, 1); };
  const View<T> values = part(k), slopes = part(a), curvatures = part(b);
  for_lanes(field.rows, [&](Index i, auto lanes) {
    const Lanes<T> slope = load(slopes, i, 0, lanes);
    const Lanes<T> step = entry ? load(steps, i, entry - 1, lanes) : Lanes<T>{};
    store(field, i, 0, entry ? slope * step : load(values, i, 0, lanes), lanes);
    const Lanes<T> common = -(entry ? load(curvatures, i, 0, lanes) * step : slope);
    for (Index r = 1; r < field.cols; ++r) {
      const Lanes<T> value = common * load(steps, i, r - 1, lanes);
      store(field, i, r, r == entry ? value + slope : value, lanes);
    }
  });
}

template <class T>
GradientSystem<T>::GradientSystem(const Space& space, const Ids& ids, double sigma, View<T> roots)
    : Links<T>(std::ssize(ids), std::ssize(ids)) {
  const Distances<T> distances(space);
  const PointSet points(space, ids);
  fill_symmetric<T>(
      this->k, [&](Index i, Index j, View<T> tile) { distances.tile(points, i, points, j, tile); });
  parallel_chunks(size(), 48, [&](Index j, Index count) {
    this->convert(space.kernel, sigma, j, count);
    if (!roots.data) return;
    for (const View<T>* link : {&this->k, &this->a, &this->b}) {
      scale_rows<T>(roots, link->col_range(j, count));
      scale_cols<T>(roots.row_range(j, count), link->col_range(j, count));
    }
  });
}

template <class T>
void GradientSystem<T>::apply(View<T> coordinates, View<T> field, View<T> out) const {
  const View<T> k = this->k, a = this->a, b = this->b;
  const View<T> alpha = field.col_range(0, 1), beta = field.col_range(1, field.cols);
  const Matrix<T> own = row_dots(coordinates, beta);
  parallel_chunks(size(), 56, [&](Index first, Index count) {
    const View<T> here = coordinates.row_range(first, count);
    const View<T> gradients = out.block(first, 1, count, out.cols);
    // First beta_j . x_i, then what multiplies x_j - x_i in the gradient at i.
    const Matrix<T> pulls = product(here, beta.t());
    for_lanes(count, [&](Index i, auto lanes) {
      Lanes<T> value{}, total{};
      for (Index j = 0; j < size(); ++j) {
        const Lanes<T> along = load(pulls, i, j, lanes) - splat(own(j)), weight = splat(alpha(j));
        const Lanes<T> slope = load(a, first + i, j, lanes);
        const Lanes<T> pull = mul_add(load(b, first + i, j, lanes), along, slope * weight);
        value += mul_add(slope, along, load(k, first + i, j, lanes) * weight);
        total += pull;
        store(pulls, i, j, pull, lanes);
      }
      store(out, first + i, 0, value, lanes);
      for (Index c = 0; c < here.cols; ++c) {
        store(gradients, i, c, -(total * load(here, i, c, lanes)), lanes);
      }
    });
    multiply<T>(gradients, Update::kAdd, pulls, coordinates);
    multiply<T>(gradients, Update::kAdd, a.row_range(first, count), beta);
  });
}

template <class T>
void GradientSystem<T>::assemble(View<T> coordinates, View<T> out) const {
  const Index n = size(), width = coordinates.cols + 1;
  parallel_for(n, [&](Index j) {
    const Matrix<T> steps(n - j, coordinates.cols), field(n - j, width);
    generate<T>(steps, [&](Index i, Index c, auto lanes) {
      return load(coordinates, j + i, c, lanes) - splat(coordinates(j, c));
    });
    for (Index entry = 0; entry < width; ++entry) {
      this->write_column(j, j, steps, entry, field);
      copy(field.t(), by_sample(out.block(j * width, j * width + entry, out.rows, 1), width));
    }
  });
}

#define INSTANTIATE(T)                                         \
  template Matrix<T> inverse_scales(const Space&);             \
  template Matrix<T> centred_points(const Space&, const Ids&); \
  template struct Links<T>;                                    \
  template struct GradientSystem<T>;
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
