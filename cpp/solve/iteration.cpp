#include "solve/iteration.hpp"

#include "base/lanes.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace krr {
namespace {

/// The root mean square of a row over the scales, which take the weights out again, or less if a
/// few large entries dominate it. For normal entries, three times the lower quartile is the root
/// mean square. Ten decades below that, entries are beyond what the iteration can resolve.
double typical_size(View<double> row, const std::vector<double>& scales) {
  std::vector<double> sizes(row.cols);
  for (Index i = 0; i < row.cols; ++i) sizes[i] = std::abs(row(0, i)) / std::max(scales[i], 1e-100);
  const double rms =
      std::sqrt(std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), 0.0) / row.cols);
  const auto quartile = sizes.begin() + row.cols / 4;
  std::nth_element(sizes.begin(), quartile, sizes.end());
  return std::clamp(3 * *quartile, 1e-10 * rms, rms);
}

/// Whether, at the pace of the last half of the steps, an error would take over four times the
/// steps allowed to fall that far. The pace mostly quickens, but not by so much.
bool hopeless(const std::vector<double>& gains, double factor, int most_steps) {
  const Index steps = std::ssize(gains), quarter = steps / 4;
  if (5 * steps < most_steps || quarter < 10 || factor <= 1) return false;
  const auto sum = [&](Index end) {
    return std::accumulate(gains.begin() + end - quarter, gains.begin() + end, 0.0);
  };
  const double pace = std::log(sum(steps - 2 * quarter) / sum(steps)) / (4 * quarter);
  return pace * 4 * most_steps < std::log(factor);
}

}  // namespace

/// The level is that of the Cholesky factor of a flat kernel.
template <class T>
Iteration<T>::Iteration(const Training<T>& training, double sigma, Index n, Stopping stopping)
    : Factor<T>(training.scales(sigma, n)),
      level_(training.gram.entry_error() + 0.1 * kEpsilon<T> * std::sqrt(n)),
      stopping_(stopping) {}

/// The error of a prediction at any point is at most the energy norm of the error of x, whose
/// square is the sum of what all later steps gain. The sum over the last quarter of the steps
/// estimates it from above. It is compared with the typical size of x times the smallest Rayleigh
/// quotient seen, which is about the size of a leave-one-out residual.
template <class T>
Outcome Iteration<T>::iterate(const Operator<T>& product, const Operator<T>& precondition,
                              double lambda, int window, View<T> rhs, const Sides& sides,
                              View<T> x) const {
  const Operator<T> apply = [&](View<T> v) {
    Matrix<T> image = product(v);
    add_multiple<T>(lambda, v, image);
    return image;
  };
  double worst = 0;
  bool stalled = false;
  const auto done = [&](Descent& descent, View<T>) {
    const int steps = descent.iterations;
    bool converged = steps >= window, probed = converged;
    worst = 0;
    for (Index r = 0; r < descent.active; ++r) {
      const std::vector<double>& gains = descent.gains[r];
      const auto recent = gains.end() - std::min(steps, std::max(window, steps / 4));
      const double error = std::sqrt(std::accumulate(recent, gains.end(), 0.0));
      // Only the size of a probe's solution matters, so a tenth of its energy norm will do.
      const bool probe = r >= sides.first_probe;
      const double allowed = probe ? 0.1 * std::sqrt(std::accumulate(gains.begin(), recent, 0.0))
                                   : stopping_.tolerance * descent.quotient *
                                         typical_size(x.rounded().row_range(r, 1), this->scales_);
      (probe ? probed : converged) &= error <= allowed;
      if (r < sides.outputs) worst = std::max(worst, error);
      stalled |= !probe && hopeless(gains, error / allowed, stopping_.most_steps);
    }
    // The probes are done long before the rest, and most of the work of a step is theirs.
    if (probed) descent.active = std::min(descent.active, sides.first_probe);
    return (converged && probed) || stalled;
  };
  fill(x, 0.0);
  const Descent descent =
      conjugate_gradients<T>(apply, precondition, rhs, x, stopping_.most_steps, done);
  if (!descent.converged || stalled) return {.status = Status::kStalled};
  Outcome outcome = this->judge(x, sides, level_);
  // The estimate bounds the worst point, and is from before the last quarter of the steps. Beside
  // dense fits, typical errors are under a tenth of it.
  outcome.slack = worst / 10;
  outcome.iterations = descent.iterations;
  return outcome;
}

template class Iteration<double>;
template class Iteration<Extended>;

}  // namespace krr
