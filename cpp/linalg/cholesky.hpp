// Cholesky factors and solves. Right-hand sides are the rows of x, so that they fill vector lanes.
// Everything is threaded and backward stable, and no result depends on the number of threads or on
// the other rows of x. Only the lower triangle of L is read.
#pragma once

#include "linalg/blocks.hpp"

namespace krr {

/// Overwrites the lower triangle of `a` with L, where L L^T = a, and uses the upper one as scratch.
/// False if a pivot is not positive.
template <class T>
bool cholesky(View<T> a);

/// The same for a preconditioner, in fixed point as far as the least eigenvalue of `a` allows.
bool rough_cholesky(View<float> a, double least);

/// The same as cholesky() for a + shift I.
template <class T>
bool cholesky_shifted(View<T> a, double shift);

/// The same where the first `known` rows and columns already hold their factor.
template <class T>
bool extend_cholesky(View<T> a, Index known, double shift);

/// x <- x L^-T.
template <class T>
void solve_forward(View<T> l, View<T> x);

/// x <- x L^-1.
template <class T>
void solve_backward(View<T> l, View<T> x);

/// x <- x (L L^T)^-1.
template <class T>
void solve_cholesky(View<T> l, View<T> x) {
  solve_forward(l, x);
  solve_backward(l, x);
}

/// Writes the diagonal blocks of (L L^T)^-1 to the column `out`.
template <class T>
void inverse_blocks(View<T> l, const Partition& groups, View<T> out);

/// Overwrites L with (L L^T)^-1 - x^T x, in both triangles.
template <class T>
void invert_cholesky(View<T> l, View<T> x);

/// log det (L L^T).
double log_determinant(View<double> l);

}  // namespace krr
