// Column-major matrices of double or Extended. The high and low parts of Extended lie in two
// planes, so that either loads straight into vector lanes. Those of float serve only products and
// Cholesky factors, for a preconditioner.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "base/double_double.hpp"

namespace krr {

/// What the memory of a matrix of T holds.
template <class T>
using Word = std::conditional_t<kIsExtended<T>, double, T>;

/// A window on memory that something else owns.
template <class T>
struct View {
  Word<T>* data = nullptr;
  Index rows = 0, cols = 0;
  Index col_step = 0;
  Index low = 0;       ///< from a high part to its low part
  Index row_step = 1;  ///< vector loads need 1; only t() changes it

  Word<T>* at(Index i, Index j) const { return data + i * row_step + j * col_step; }

  T operator()(Index i, Index j = 0) const {
    if constexpr (kIsExtended<T>) {
      return {*at(i, j), at(i, j)[low]};
    } else {
      return *at(i, j);
    }
  }
  void set(Index i, Index j, T value) const {
    *at(i, j) = high(value);
    if constexpr (kIsExtended<T>) at(i, j)[low] = value.lo;
  }

  /// Counts that reach past the edge are cut at it.
  View block(Index i, Index j, Index n_rows, Index n_cols) const {
    return {at(i, j), std::min(n_rows, rows - i), std::min(n_cols, cols - j), col_step, low,
            row_step};
  }
  View row_range(Index i, Index count) const { return block(i, 0, count, cols); }
  View col_range(Index j, Index count) const { return block(0, j, rows, count); }
  View t() const { return {data, cols, rows, row_step, low, col_step}; }
  /// The values rounded to float64.
  View<double> rounded() const { return {data, rows, cols, col_step, 0, row_step}; }
  /// What rounded() leaves out, for Extended.
  View<double> remainder() const { return {data + low, rows, cols, col_step, 0, row_step}; }
};

struct Release {
  std::size_t mapped_bytes = 0;
  void operator()(double* memory) const;
};
using Buffer = std::unique_ptr<double, Release>;

/// Uninitialised and aligned to a cache line. Large buffers ask for huge pages.
Buffer allocate(Index count);

/// An uninitialised matrix that owns its memory. A whole vector may be read at any of its entries.
template <class T>
class Matrix : public View<T> {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols) {
    // An odd number of cache lines per column spreads a row over all cache sets.
    constexpr Index line = 64 / sizeof(Word<T>);
    const Index step = rows < line ? rows : ((rows + line - 1) / line | (rows > 8 * line)) * line;
    const Index plane = step * cols + line;
    memory_ = allocate((plane * sizeof(T) + 7) / 8);
    static_cast<View<T>&>(*this) = {reinterpret_cast<Word<T>*>(memory_.get()), rows, cols, step,
                                    plane};
  }

  static Matrix zeros(Index rows, Index cols) {
    Matrix matrix(rows, cols);
    std::fill_n(matrix.data, matrix.low * (kIsExtended<T> ? 2 : 1), 0.0);
    return matrix;
  }

 private:
  Buffer memory_;
};

using Ids = std::vector<Index>;

inline Ids id_range(Index first, Index count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

}  // namespace krr
