// A large matrix against a few vectors, which are columns here. The time then goes into reading the
// matrix, so these read it once, in long stretches of its columns, and copy none of it.
#pragma once

#include "base/matrix.hpp"

namespace krr {

/// With more vectors than this, a general product is quicker, and these functions call one.
inline constexpr Index kFewVectors = 7;

/// out += a w, on one thread for a few vectors. `w` may be a transposed view.
template <class T>
void add_combinations(View<T> a, View<T> w, View<T> out);

/// out += a^T x, likewise.
template <class T>
void add_overlaps(View<T> a, View<T> x, View<T> out);

/// a^T x, across threads.
template <class T>
Matrix<T> overlaps(View<T> a, View<T> x);

/// x <- (L L^T)^-1 x, across threads.
template <class T>
void solve_columns(View<T> l, View<T> x);

}  // namespace krr
