#include "physics/dft/frame.hpp"

#include "base/centre.hpp"
#include "linalg/eigen.hpp"
#include "linalg/multiply.hpp"
#include "linalg/span.hpp"

namespace krr::dft {
namespace {

/// The least-squares quadratics for the later columns of `c`, in its first `free` ones.
Matrix<double> fit_quadratics(View<double> c, Index free) {
  const Matrix<double> terms(c.rows, 1 + free + packed(free, 0));
  auto design = as_eigen(terms);
  design.col(0).setOnes();
  design.middleCols(1, free) = as_eigen(c).leftCols(free);
  for (Index a = 0; a < free; ++a) {
    for (Index b = 0; b <= a; ++b) {
      design.col(1 + free + packed(a, b)) =
          design.col(1 + a).cwiseProduct(design.col(1 + b)) * (a == b ? 0.5 : 1);
    }
  }
  const Matrix<double> normal = product<double>(terms.t(), terms);
  Matrix<double> fit = product<double>(terms.t(), c.col_range(free, c.cols));
  // Points on a lattice may leave a term undetermined. The ridge is far above the rounding of the
  // normal equations, and far below anything that moves a determined term.
  as_eigen(normal).diagonal() *= 1 + 1e-10;
  auto solution = as_eigen(fit);
  solution = Eigen::MatrixXd(as_eigen(normal)).ldlt().solve(Eigen::MatrixXd(solution));
  return fit;
}

}  // namespace

Frame::Frame(View<double> densities, Index free, Index directions, double unit)
    : origin(mean_column(densities)) {
  // A few spare directions let the rotation below settle the ones that are kept.
  const Span<double> span = find_span<double>(centred<double>(densities, origin), directions + 2);
  const Index rank = span.basis.cols;
  axes = Matrix<double>(origin.rows, std::min(directions, rank));
  spreads = Matrix<double>(size(), 1);
  if (rank == 0) return;
  const Matrix<double> scatter = product<double>(span.coordinates.t(), span.coordinates);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> principal(as_eigen(scatter) /
                                                                 densities.cols);
  const Matrix<double> rotation(rank, size());
  as_eigen(rotation) = unit * principal.eigenvectors().rightCols(size()).rowwise().reverse();
  as_eigen(spreads) = principal.eigenvalues().tail(size()).reverse().cwiseMax(0).cwiseSqrt() / unit;
  // Weaker directions are lost in rounding errors, and no model can have learned them. An
  // eigenvalue is good to epsilon times the largest, so a spread to about 1e-8 of the largest; the
  // second term is the rounding of the densities themselves, with room for that of their solver.
  const double noise = 1e-7 * spreads(0) + 1e-12 * as_eigen(origin).norm() / unit;
  axes.cols = (as_eigen(spreads).array() > noise).count();
  multiply<double>(axes, Update::kAssign, span.basis, rotation.col_range(0, size()));

  dimensions = std::min(free, size());
  if (dimensions == size()) return;
  const Matrix<double> c = product<double>(span.coordinates, rotation.col_range(0, size()));
  scale<double>(1 / (unit * unit), c);
  fit = fit_quadratics(c, dimensions);
}

}  // namespace krr::dft
