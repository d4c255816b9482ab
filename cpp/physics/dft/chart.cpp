#include "physics/dft/chart.hpp"

#include "base/centre.hpp"
#include "kernels/exp.hpp"
#include "linalg/multiply.hpp"

namespace krr::dft {
namespace {

template <class S, class T>
View<S> view_as(const View<T>& a) {
  if constexpr (std::is_same_v<S, T>) {
    return a;
  } else {
    return a.rounded();
  }
}

}  // namespace

template <class T>
Chart<T>::Chart(const Functional& functional, const Frame& frame)
    : size_(frame.size()), centres_(functional.centres.cols) {
  const Index n = centres_, terms = functional.dipoles.rows ? 2 * n : n;
  const T rate = T(1.0) / (T(functional.sigma) * T(functional.sigma));
  const Matrix<T> points = centred<T>(functional.centres, frame.origin);
  const Matrix<T> axes = copy_as<T>(frame.axes.t());
  const View<T> dipoles = view_as<T>(functional.dipoles);
  scale<T>(rate, axes);
  slopes_ = Matrix<T>(size_, terms);
  multiply<T>(slopes_.col_range(0, n), Update::kAssign, axes, points);
  multiply<T>(slopes_.col_range(n, n), Update::kAssign, axes, dipoles);

  constants_ = Matrix<T>(n, 2);
  moments_ = Matrix<T>::zeros(terms, columns());
  for (Index j = 0; j < n; ++j) {
    const View<T> point = points.col_range(j, 1);
    const T shift = terms > n ? rate * dot(dipoles.col_range(j, 1), point) : T(0.0);
    constants_.set(j, 0, rate * dot(point, point));
    constants_.set(j, 1, view_as<T>(functional.coefficients)(0, j) - shift);
    moments_.set(j, 0, 1.0);
  }
  const View<T> linear = moments_.col_range(1, size_);
  copy<T, T>(slopes_.t(), linear);
  for (Index a = 0; a < size_; ++a) {
    for (Index b = 0; b <= a; ++b) {
      const View<T> column = moments_.col_range(curvature(a, b), 1);
      generate(column.row_range(0, n), [&](Index j, Index, auto lanes) {
        return load(linear, j, a, lanes) * load(linear, j, b, lanes);
      });
      generate(column.row_range(n, n), [&](Index j, Index, auto lanes) {
        return mul_add(load(linear, n + j, a, lanes), load(linear, j, b, lanes),
                       load(linear, j, a, lanes) * load(linear, n + j, b, lanes));
      });
    }
  }
}

/// T = exp(-|c|^2 / 2) U(c), where U is a sum of exponentials whose derivatives are all linear in
/// its terms. One product therefore gives them, and the factor in front is applied afterwards.
template <class T>
template <class S>
void Chart<T>::evaluate(View<double> c, View<double> out, View<double> gaps) const {
  const View<S> constants = view_as<S>(constants_);
  const Matrix<S> position = copy_as<S>(c), squares = row_dots<S>(position, position);
  const Matrix<S> terms = product<S>(position, view_as<S>(slopes_));
  for_lanes(c.rows, [&](Index i, auto lanes) {
    const Lanes<S> square = load(squares, i, 0, lanes), half = splat(0.5);
    Vec nearest = splat(double{INFINITY});
    for (Index j = 0; j < centres_; ++j) {
      const Lanes<S> exponent = half * (square + splat(constants(j, 0))) - load(terms, i, j, lanes);
      const Lanes<S> gaussian = exp_minus(exponent);
      Lanes<S> prefactor = splat(constants(j, 1));
      if (terms.cols > centres_) {
        prefactor += load(terms, i, centres_ + j, lanes);
        store(terms, i, centres_ + j, gaussian, lanes);
      }
      store(terms, i, j, gaussian * prefactor, lanes);
      nearest = min(nearest, high(exponent));
    }
    store(gaps, i, 0, nearest + nearest, lanes);
  });
  const Matrix<S> sums = product<S>(terms, view_as<S>(moments_).col_range(0, out.cols));
  copy(sums.rounded(), out);
  if (out.cols == 1) return;
  for_lanes(c.rows, [&](Index i, auto lanes) {
    const Vec value = load(out, i, 0, lanes);
    for (Index a = 0; a < size_; ++a) {
      const Vec ca = load(c, i, a, lanes), whole = load(out, i, 1 + a, lanes);
      store(out, i, 1 + a, whole - value * ca, lanes);
      for (Index b = 0; b <= a; ++b) {
        const Vec cross = ca * load(out, i, 1 + b, lanes) + whole * load(c, i, b, lanes);
        const Vec entry = load(out, i, curvature(a, b), lanes) - cross;
        store(out, i, curvature(a, b), a == b ? entry - value : entry, lanes);
      }
    }
  });
}

template class Chart<double>;
template class Chart<Extended>;
template void Chart<double>::evaluate<double>(View<double>, View<double>, View<double>) const;
template void Chart<Extended>::evaluate<double>(View<double>, View<double>, View<double>) const;
template void Chart<Extended>::evaluate<Extended>(View<double>, View<double>, View<double>) const;

}  // namespace krr::dft
