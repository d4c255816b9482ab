// Threaded matrix products in either precision. Results do not depend on the number of threads.
#pragma once

#include <functional>

#include "base/matrix.hpp"

namespace krr {

/// A linear map that takes each row of its argument to a row of its result.
template <class T>
using Operator = std::function<Matrix<T>(View<T>)>;

enum class Update { kAssign, kAdd, kSubtract };

/// Whether products of float64 go through the BLAS. Those of float never do.
bool multiplies_by_blas();

/// c = a b, c += a b or c -= a b. `a` and `b` may be transposed views; `c` may not, and must
/// overlap neither.
template <class T>
void multiply(View<T> c, Update update, View<T> a, View<T> b);

/// The same for the lower triangle of a square, of which c is the last rows. Some entries above the
/// diagonal change too.
template <class T>
void multiply_lower(View<T> c, Update update, View<T> a, View<T> b);

template <class T>
Matrix<T> product(View<T> a, View<T> b) {
  Matrix<T> c(a.rows, b.cols);
  multiply<T>(c, Update::kAssign, a, b);
  return c;
}

}  // namespace krr
