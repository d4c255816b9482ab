#include "solve/span_system.hpp"

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace krr {
namespace {

double norm(View<double> x) {
  double squares = 0;
  for (Index j = 0; j < x.cols; ++j) squares += dot(x.col_range(j, 1), x.col_range(j, 1));
  return std::sqrt(squares);
}

std::vector<double> spreads(View<double> coordinates, View<double> roots, double stiffness) {
  std::vector<double> sums(coordinates.cols);
  for (Index c = 0; c < coordinates.cols; ++c) {
    for (Index i = 0; i < coordinates.rows; ++i) {
      sums[c] += stiffness * std::pow(roots(i) * coordinates(i, c), 2);
    }
  }
  return sums;
}

}  // namespace

template <class T>
Matrix<T> reorder(View<T> x, Index outer, Index inner) {
  Matrix<T> out(x.rows, x.cols);
  for (Index a = 0; a < outer; ++a) {
    copy(x.col_range(a * inner, inner),
         View<T>{out.at(0, a), x.rows, inner, outer * out.col_step, out.low});
  }
  return out;
}

void refuse_span(const SpanJob& job, double bytes) {
  throw TooLarge("a fit to the gradients at " + std::to_string(job.samples) + " points", bytes,
                 job.memory, "Use fewer points, or a larger lam");
}

template <class T>
SpanSystem<T>::SpanSystem(const Gradients& gradients, const Ids& ids, View<T> roots,
                          View<T> coordinates, double sigma, const SpanJob& job, double fixed_bytes)
    : system_(gradients.space(), ids, sigma, roots),
      coordinates_(coordinates),
      job_(job),
      fixed_bytes_(fixed_bytes),
      stiffness_(gradients.stiffness(sigma)),
      costs_(size(), spreads(coordinates.rounded(), roots.rounded(), stiffness_)),
      scales_(size() * (rank() + 1)) {
  const View<double> x = coordinates.rounded();
  const Matrix<double> squares = row_dots(x, x);
  const double radius = std::sqrt(*std::max_element(squares.data, squares.data + size()));
  double blocks = 1;  // whose rounding errors add up in a row
  for (Index c = 0; c < rank(); ++c) {
    blocks += std::min(stiffness_ * dot(x.col_range(c, 1), x.col_range(c, 1)) / size(), 1.0);
  }
  // As for the Cholesky factor of a flat kernel. Differences of coordinates are also in error by
  // epsilon times the radius.
  level_ = kEpsilon<T> * (2 + 0.1 * std::sqrt(size()) + radius * std::sqrt(stiffness_)) *
           std::sqrt(blocks);
}

template <class T>
void SpanSystem<T>::shift(double lambda) {
  lambda_ = lambda;
  strong_ = -1;
  for (Index i = 0; i < std::ssize(scales_); ++i) {
    const Index point = i % size();
    scales_[i] = std::sqrt(high((i < size() ? system_.k : system_.a)(point, point)) + lambda);
  }
  values_ = examine(system_.k, 0);
  slopes_ = examine(system_.a, 1);
  costs_.softness = std::max(1 / values_.floor, stiffness_ / slopes_.floor);
}

/// The probes give the strain, and one more solve is a step of inverse iteration.
template <class T>
auto SpanSystem<T>::examine(View<T> kernel, Index stream) const -> Block {
  Block block{copy_as<T>(kernel)};
  if (!cholesky_shifted<T>(block.factor, lambda_)) return block;
  const Matrix<T> x(kProbes, kernel.rows);
  const Matrix<T> scales(kernel.rows, 1);
  for (Index i = 0; i < x.cols; ++i) {
    scales.set(i, 0, std::sqrt(high(kernel(i, i)) + lambda_));
    for (Index p = 0; p < kProbes; ++p) x.set(p, i, scales(i) * T(probe(p + stream, i)));
  }
  solve_cholesky<T>(block.factor, x);
  const Matrix<T> scaled = copy_as<T>(x);
  scale_cols<T>(scales, scaled);
  block.strain = level_ * norm(scaled.rounded()) / std::sqrt(kProbes);
  scale<T>(1 / norm(x.rounded()), x);
  solve_cholesky<T>(block.factor, x);
  block.floor = 1 / norm(x.rounded());
  return block;
}

template <class T>
bool SpanSystem<T>::factorise(Index fewest, Index sides) {
  const auto choice = costs_.choose(fewest, sides, (job_.memory - fixed_bytes_) / sizeof(T));
  if (choice.strong < 0) refuse_span(job_, fixed_bytes_ + sizeof(T) * choice.entries);
  strong_ = choice.strong;
  const Index rows = size() * (strong_ + 1);
  if (factor_.rows != rows) {
    factor_ = {};
    factor_ = Matrix<T>(rows, rows);
  }
  system_.assemble(coordinates_.col_range(0, strong_), factor_);
  return cholesky_shifted<T>(factor_, lambda_);
}

template <class T>
Matrix<T> SpanSystem<T>::apply(View<T> rows) const {
  check_interrupt();
  const Matrix<T> in = copy_as<T>(rows.t()), out(in.rows, in.cols);
  parallel_for(in.cols, [&](Index r) {
    system_.apply(coordinates_, by_sample<T>(in.col_range(r, 1), size()),
                  by_sample<T>(out.col_range(r, 1), size()));
  });
  add_multiple<T>(lambda_, in, out);
  return copy_as<T>(out.t());
}

/// `rows` holds the entries of the values and the strong directions alone.
template <class T>
void SpanSystem<T>::solve_strong(View<T> rows) const {
  const Matrix<T> x = reorder(rows, strong_ + 1, size());
  solve_cholesky<T>(factor_, x);
  copy<T, T>(reorder<T>(x, size(), strong_ + 1), rows);
}

/// `rows` holds the entries of the weak directions alone.
template <class T>
void SpanSystem<T>::solve_weak(View<T> rows) const {
  const Index n = size(), q = rows.rows, weak = rows.cols / n;
  const Matrix<T> stacked(q * weak, n);
  for (Index c = 0; c < weak; ++c) copy(rows.col_range(c * n, n), stacked.row_range(c * q, q));
  solve_cholesky<T>(slopes_.factor, stacked);
  for (Index c = 0; c < weak; ++c) copy(stacked.row_range(c * q, q), rows.col_range(c * n, n));
}

/// Block Jacobi, or a symmetric Gauss-Seidel sweep around the large factor.
template <class T>
Matrix<T> SpanSystem<T>::precondition(View<T> rows) const {
  const auto strong = [&](View<T> x) { return x.col_range(0, factor_.rows); };
  const auto weak = [&](View<T> x) { return x.col_range(factor_.rows, x.cols); };
  Matrix<T> out = copy_as<T>(rows);
  solve_weak(weak(out));
  if (!costs_.sweeps(strong_, rows.rows)) {
    solve_strong(strong(out));
    return out;
  }
  fill(strong(out), 0.0);
  const Matrix<T> part = apply(out);
  scale<T>(-1.0, strong(part));
  add_multiple<T>(1.0, strong(rows), strong(part));
  solve_strong(strong(part));
  fill(weak(part), 0.0);
  const Matrix<T> echo = apply(part);
  solve_weak(weak(echo));
  copy(strong(part), strong(out));
  add_multiple<T>(-1.0, weak(echo), weak(out));
  return out;
}

/// Stops when the residual is as small as a direct solver's. In double-double it is enough that it
/// acts like a change of 1e-8 in lambda, as for the pivoted factor. Only the size of a probe's
/// solution matters, so its residual need only fall to a tenth of one entry.
template <class T>
bool SpanSystem<T>::iterate(View<T> rows, Index first_probe, int max_iterations,
                            int& iterations) const {
  const double largest = std::ranges::max(scales_);
  const double level =
      std::max(kEpsilon<T>, kIsExtended<T> ? 1e-8 * lambda_ / (largest * largest) : 0);
  const auto x = Matrix<T>::zeros(rows.rows, rows.cols);
  const auto done = [&](const Descent&, View<T> residual) {
    for (Index r = 0; r < x.rows; ++r) {
      double left = 0, size = 0;
      for (Index i = 0; i < x.cols; ++i) {
        left += std::pow(high(residual(r, i)) / scales_[i], 2);
        size += std::pow(high(x(r, i)) * scales_[i] * level, 2);
      }
      if (!(left <= std::max(size, r < first_probe ? 0 : 1e-2))) return false;
    }
    return true;
  };
  const Descent descent = conjugate_gradients<T>([&](View<T> v) { return apply(v); },
                                                 [&](View<T> v) { return precondition(v); }, rows,
                                                 x, max_iterations, done);
  iterations += descent.iterations;
  if (descent.converged) copy<T, T>(x, rows);
  return descent.converged;
}

template <class T>
bool SpanSystem<T>::solve(View<T> rows, Index first_probe, int& iterations) {
  const Index sides = std::max(rows.rows, job_.sides - kProbes);
  if (strong_ < 0 && !factorise(job_.direct ? rank() : 0, sides)) return false;
  while (strong_ < rank()) {
    // The next factor should cut the steps tenfold. Giving up for it is worthwhile only once the
    // steps have cost as much as it would, and are several times those expected.
    Index fewest = strong_ + 1;
    while (fewest < rank() && costs_.coupling[fewest] > costs_.coupling[strong_] / 100) ++fewest;
    const double patience =
        std::min(costs_.factor_cost(fewest) / costs_.step_cost(strong_, rows.rows),
                 5 * SpanCosts::kMostIterations);
    const double steps = 50 + std::max(4 * costs_.iterations(strong_), patience);
    if (iterate(rows, first_probe, static_cast<int>(steps), iterations)) return true;
    if (!factorise(fewest, sides)) return false;
  }
  solve_strong(rows);
  return true;
}

template <class T>
void SpanSystem<T>::solve_again(View<T> rows) const {
  if (strong_ == rank()) return solve_strong(rows);
  int iterations = 0;
  if (!iterate(rows, rows.rows, 5 * SpanCosts::kMostIterations, iterations)) {
    throw NumericalError("conjugate gradients did not converge for a deviation: raise lam");
  }
}

template <class T>
View<T> SpanSystem<T>::whole_factor() const {
  ensure(strong_ == rank(), "every direction to be strong");
  return factor_;
}

template <class T>
double SpanSystem<T>::log_determinant() const {
  return strong_ == rank() ? krr::log_determinant(factor_.rounded()) : NAN;
}

#define INSTANTIATE(T)                               \
  template Matrix<T> reorder(View<T>, Index, Index); \
  template class SpanSystem<T>;
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
