// The methods. Each refers to its arguments, and covers the first n rows of the training set.
// plan.hpp chooses among them.
#pragma once

#include "solve/iteration.hpp"
#include "solve/kept.hpp"
#include "solve/pivoted_cholesky.hpp"

namespace krr {

/// One factorisation for each lambda. Its leading blocks serve all the ascending `sizes`, so
/// solve() takes right-hand sides of any of those lengths. For one size and one lambda, it
/// starts from what is `kept`, and leaves its own factor there.
template <class T>
std::unique_ptr<Factor<T>> cholesky_factor(const Training<T>& training, double sigma, Ids sizes,
                                           KeptFactors* kept = nullptr);

/// One reduction to band form, which serves all lambda. The other arguments tell it how much work
/// each of them will bring.
template <class T>
std::unique_ptr<Factor<T>> band_factor(const Training<T>& training, double sigma, Index n,
                                       Index n_lambdas, Index n_sides, bool blocks);

/// Conjugate gradients without the kernel matrix, preconditioned by a pivoted factor of all the
/// rows. If that has converged it stands for the kernel, and a step costs O(n r), not O(n^2).
template <class T>
std::unique_ptr<Factor<T>> iterative_factor(const Training<T>& training,
                                            const PivotedCholesky<T>& pivoted, double sigma,
                                            Index n, Operator<T> product, Stopping stopping);

/// Conjugate gradients, preconditioned by a Cholesky factor in float32. That takes half the time of
/// one in float64, or less in fixed point. With `stores`, the matrix is kept for the products.
/// `least` is about the least eigenvalue of the system scaled to a unit diagonal.
std::unique_ptr<Factor<double>> single_factor(const Training<double>& training, double sigma,
                                              Index n, bool stores, double least,
                                              Stopping stopping);

/// The norm of that factor's rounding errors, for n rows and a unit diagonal.
double single_rounding(Index n);

/// Solves with a float64 factor, and corrects by residuals in double-double until the errors are
/// far below the least that the model makes. `make` gives that factor for a copy of the training
/// set. It works in the original basis, one lambda at a time.
std::unique_ptr<Factor<Extended>> refined_factor(
    const Training<Extended>& training, double sigma, Index n,
    const std::function<std::unique_ptr<Factor<double>>(const Training<double>&)>& make);

}  // namespace krr
