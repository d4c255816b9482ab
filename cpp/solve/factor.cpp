#include "solve/factor.hpp"

#include "base/errors.hpp"
#include "base/lanes.hpp"

namespace krr {

template <class T>
void Factor<T>::inverse_blocks(const Partition&, View<T>) {
  ensure(false, "a method that gives blocks of the inverse");
}

template <class T>
Matrix<T> Factor<T>::to_block_basis(View<T> x) const {
  return copy_as<T>(x.t());
}

template <class T>
Matrix<T> Factor<T>::split(View<T>) const {
  ensure(false, "a method that a model can keep");
  return {};
}

template <class T>
void Factor<T>::join(View<T>) const {
  ensure(false, "a method with a symmetric factor");
}

template <class T>
View<T> Factor<T>::invert_less(View<T>) {
  ensure(false, "a method that gives the whole inverse");
  return {};
}

template <class T>
Outcome Factor<T>::judge(View<T> solutions, const Sides& sides, double level) const {
  const View<double> x = solutions.rounded();
  Outcome outcome{.level = level, .sizes = std::vector<double>(x.rows)};
  for_lanes(x.rows, [&](Index r, auto lanes) {
    Vec sum{};
    for (Index i = 0; i < x.cols; ++i) {
      const Vec value = load(x, r, i, lanes) * scales_[i];
      sum = mul_add(value, value, sum);
    }
    store(outcome.sizes.data() + r, sqrt(sum), lanes);
  });
  double squares = 0;
  for (Index r = sides.first_probe; r < x.rows; ++r) squares += std::pow(outcome.sizes[r], 2);
  outcome.set_strain(level * std::sqrt(squares / kProbes), strain_limit);
  return outcome;
}

double coherence(View<double> a, const std::vector<double>& scales, Index first) {
  double squares = 0, count = 1;
  for (Index j = 0; j < a.cols; j += ceil_div(a.cols, 8)) {
    for (Index i = std::max(j + 1, first); i < a.rows; ++i, ++count) {
      const double entry = a(i, j) / std::max(scales[i] * scales[j], 1e-300);
      squares += std::min(entry * entry, 1.0);
    }
  }
  return std::sqrt(1 + a.rows * squares / count);
}

double unevenness(View<double> row, const std::vector<double>& scales, Index width, Index scored,
                  double size) {
  if (size == 0) return 1;
  std::vector<double> entries;
  entries.reserve(row.cols / width * scored);
  for (Index i = 0; i < row.cols; i += width) {
    for (Index k = i; k < i + scored; ++k) entries.push_back(std::abs(row(0, k)) * scales[k]);
  }
  // A lone entry may be tiny by chance, where the error changes sign. A hundredth of the entries,
  // and at least three, are tiny only where the model is that accurate all around.
  const Index n = std::ssize(entries);
  const auto small = entries.begin() + std::min(std::max<Index>(n / 100, 2), n - 1);
  std::nth_element(entries.begin(), small, entries.end());
  return size / (std::sqrt(n) * *small);
}

template class Factor<double>;
template class Factor<Extended>;

}  // namespace krr
