#include "solve/training.hpp"

#include "base/lanes.hpp"
#include "kernels/assembly.hpp"
#include "linalg/eigen.hpp"

namespace krr {
namespace {

Matrix<double> least_squares(const Data& data, View<double> labels) {
  auto fit = Matrix<double>::zeros(data.free(), labels.cols);
  if (data.free() == 0) return fit;
  const auto u = as_eigen(data.unpenalised.col_range(0, labels.rows));
  const Eigen::MatrixXd weighted = u * as_eigen(data.weights).row(0).head(u.cols()).asDiagonal();
  const Eigen::MatrixXd normal = weighted.lazyProduct(u.transpose());
  const Eigen::LDLT<Eigen::MatrixXd> factor(normal);
  for (Index o = 0; o < labels.cols; ++o) {
    as_eigen(fit).col(o) = factor.solve((weighted * as_eigen(labels).col(o)).eval());
  }
  return fit;
}

template <class T>
void subtract_fit(const Data& data, View<double> fit, View<T> labels) {
  multiply<T>(labels, Update::kSubtract, copy_as<T>(data.unpenalised.t()), copy_as<T>(fit));
}

}  // namespace

template <class T>
Prepared<T>::Prepared(const Data& source)
    : data(source),
      gram(data.observations.gram<T>()),
      labels(data.traits().rows(), data.outputs()),
      label_size(0) {
  const Traits& traits = data.traits();
  const Index n = traits.first_row(traits.trainable);
  copy<double, T>(data.labels.t(), labels);
  for (Index k = 0; k < traits.width; ++k) {
    const T unit = data.observations.unit(k);
    for (Index o = 0; high(unit) != 1 && o < labels.cols; ++o) {
      for (Index i = k; i < n; i += traits.width) labels.set(i, o, labels(i, o) * unit);
    }
  }
  offsets = least_squares(data, labels.rounded().row_range(0, n));
  // The sum of several products would be rounded before it cancels.
  if (data.free() > 1) {
    const Matrix<Extended> exact = copy_as<Extended>(View<T>(labels));
    subtract_fit<Extended>(data, offsets, exact);
    labels = narrow<T>(exact);
  } else if (data.free()) {
    subtract_fit<T>(data, offsets, labels);
  }
  for (Index o = 0; o < labels.cols; ++o) {
    double squares = 0;
    for (Index i = 0; i < n; i += traits.width) {
      for (Index k = i; k < i + traits.scored; ++k) squares += std::pow(high(labels(k, o)), 2);
    }
    label_size = std::max(label_size, std::sqrt(squares / (traits.trainable * traits.scored)));
  }
}

template <class T>
Training<T>::Training(const Data& source, const Gram<T>& kernel, Ids ids)
    : data(source),
      gram(kernel),
      samples(data.observations.select(std::move(ids), Rows::kAll)),
      rows(samples->row_numbers(data.traits())),
      roots(size(), 1),
      weighted(false) {
  for (Index i = 0; i < size(); ++i) {
    const double weight = data.weight(rows[i]);
    roots.set(i, 0, weight == 1 ? T(1.0) : sqrt(T(weight)));
    weighted |= weight != 1;
  }
}

template <class T>
void Training<T>::tile(double sigma, Index i, Index j, View<T> out) const {
  gram.tile(sigma, *samples, i, *samples, j, out);
  if (!weighted) return;
  scale_rows(roots.row_range(i, out.rows), out);
  scale_cols(roots.row_range(j, out.cols), out);
}

template <class T>
void Training<T>::assemble(double sigma, View<T> out, Index first) const {
  const auto fill = [&](Index i, Index j, View<T> place) {
    const Index skipped = std::max<Index>(first - first % kTileAlignment - i, 0);
    if (skipped < place.rows) tile(sigma, i + skipped, j, place.row_range(skipped, place.rows));
  };
  fill_lower<T>(out, fill, data.traits().tile_rows);
}

template <class T>
std::vector<double> Training<T>::scales(double sigma, Index n) const {
  std::vector<double> sizes = gram.magnitudes(sigma, *samples);
  sizes.resize(n);
  for (Index i = 0; weighted && i < n; ++i) sizes[i] *= high(roots(i));
  return sizes;
}

template <class T>
Operator<T> Training<T>::product(double sigma, Index n) const {
  Operator<T> plain = gram.product(sigma, *samples, n);
  if (!weighted) return plain;
  return [this, plain](View<T> x) {
    const Matrix<T> scaled = copy_as<T>(x);
    scale_cols<T>(roots, scaled);
    Matrix<T> out = plain(scaled);
    scale_cols<T>(roots, out);
    return out;
  };
}

template <class T>
double Training<T>::log_determinant(double of_system) const {
  for (Index i = 0; weighted && i < size(); ++i) of_system -= std::log(data.weight(rows[i]));
  for (Index k = 0; k < samples->width; ++k) {
    of_system -= 2 * std::ssize(samples->ids) * std::log(data.observations.unit(k));
  }
  return of_system;
}

template <class T>
void Training<T>::write_unpenalised(View<T> out) const {
  for (Index k = 0; k < out.rows; ++k) {
    for (Index i = 0; i < out.cols; ++i) out.set(k, i, roots(i) * T(data.unpenalised(k, rows[i])));
  }
}

/// Gram-Schmidt leaves rounding errors of a dependent column, and of one that counts things and is
/// independent it leaves a good part of a unit.
template <class T>
Ids Training<T>::redundant(Index n) const {
  Ids found;
  if (data.free() < 2) return found;
  const Matrix<double> basis(n, data.free());
  for (Index k = 0; k < basis.cols; ++k) {
    const View<double> u = basis.col_range(k, 1);
    for (Index i = 0; i < n; ++i) u.set(i, 0, data.unpenalised(k, rows[i]));
    const double before = dot(u, u);
    for (Index j = 0; j < k; ++j) {
      add_multiple<double>(-dot(u, basis.col_range(j, 1)), basis.col_range(j, 1), u);
    }
    const double after = dot(u, u);
    const bool independent = after > 1e-18 * before;
    scale<double>(independent ? 1 / std::sqrt(after) : 0, u);
    if (!independent) found.push_back(k);
  }
  return found;
}

template struct Prepared<double>;
template struct Prepared<Extended>;
template struct Training<double>;
template struct Training<Extended>;

}  // namespace krr
