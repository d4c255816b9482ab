#include "gram/gram.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "gram/expansion.hpp"
#include "kernels/assembly.hpp"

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

/// Each block of K off the diagonal is computed once, and serves both of its sides.
template <class T>
Operator<T> Gram<T>::product(double sigma, const Selection& samples, Index n) const {
  return [=, this, &samples](View<T> x) {
    const Index side = 2 * kTileWidth, blocks = ceil_div(n, side);
    const auto padded = Matrix<T>::zeros(whole_vectors(x.rows), n);
    const auto out = Matrix<T>::zeros(padded.rows, n);
    copy(x, padded.row_range(0, x.rows));

    // The pairs of blocks with the same sum, modulo their number, touch no block twice.
    for (Index round = 0; round < blocks; ++round) {
      parallel_for(blocks, [&](Index a) {
        const Index b = (round + blocks - a) % blocks;
        if (b > a) return;
        const Index rows = std::min(side, n - a * side), cols = std::min(side, n - b * side);
        const Matrix<T> buffer(kTileRows, cols), sums(kTileRows, x.rows);
        for (Index i = a * side; i < a * side + rows; i += kTileRows) {
          const View<T> k = buffer.row_range(0, a * side + rows - i);
          const View<T> part = sums.row_range(0, k.rows);
          tile(sigma, samples, i, samples, b * side, k);
          multiply(out.col_range(b * side, cols), Update::kAdd, padded.col_range(i, k.rows), k);
          if (a == b) continue;
          multiply(part, Update::kAssign, k, padded.block(0, b * side, x.rows, cols).t());
          add_multiple<T>(1.0, copy_as<T>(part.t()), out.block(0, i, x.rows, k.rows));
        }
      });
    }
    return copy_as<T>(out.row_range(0, x.rows));
  };
}

template <class T>
std::vector<double> Gram<T>::differentiate(double, const Selection&, View<T>, View<double>) const {
  ensure(false, "a kernel with features to tune");
  return {};
}

template <class T>
void Gram<T>::vary(double, const Selection&, View<T>, View<double>, View<T>) const {
  ensure(false, "a kernel with features to tune");
}

template class Gram<double>;
template class Gram<Extended>;

}  // namespace krr
