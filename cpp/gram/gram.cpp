#include "gram/gram.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/expansion.hpp"
#include "gram/tiles.hpp"

namespace krr {

std::unique_ptr<Expansion> Observations::expansion(double, View<Extended>, View<Extended>,
                                                   bool) const {
  ensure(false, "observations whose queries are points");
  return {};
}

template <class T>
Matrix<T> Gram<T>::diagonal(double sigma, const Selection& a) const {
  Matrix<T> out(a.rows(), 1);
  for (Index i = 0; const T root : magnitudes(sigma, a)) out.set(i++, 0, root * root);
  return out;
}

template <class T>
void Gram<T>::predict(const Selection& queries, const Selection& centres,
                      std::span<const Term<T>> terms) const {
  const Matrix<T> buffer(queries.rows(), std::min(kTileWidth, centres.rows()));
  for (Index j = 0; j < centres.rows(); j += kTileWidth) {
    check_interrupt();
    const View<T> k = buffer.col_range(0, centres.rows() - j);
    feed_terms(terms, k, j, [&](double sigma) { tile(sigma, queries, 0, centres, j, k); });
  }
}

template <class T>
Operator<T> Gram<T>::product(double sigma, const Selection& a, Index n) const {
  const auto fill = [=, this, &a](Index i, Index j, View<T> out) { tile(sigma, a, i, a, j, out); };
  return product_by_tiles<T>(n, fill, false);
}

template <class T>
Derivatives<T> Gram<T>::derivatives(double, const Selection&, View<double>) const {
  ensure(false, "a kernel with features to tune");
  return {};
}

template class Gram<double>;
template class Gram<Extended>;

}  // namespace krr
