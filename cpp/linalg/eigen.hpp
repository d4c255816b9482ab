// Eigen, for float64 algebra that is too small to repay packing, threads or vector lanes. Include
// it only from source files: it is slow to compile, and the bindings must not see it.
#pragma once

// Scalar code also gives the same bits wherever a matrix happens to start in memory.
#define EIGEN_DONT_VECTORIZE
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "base/matrix.hpp"

namespace krr {

/// The same memory, for a view with contiguous columns.
inline Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>> as_eigen(View<double> a) {
  return {a.data, a.rows, a.cols, Eigen::OuterStride<>(a.col_step)};
}

}  // namespace krr
