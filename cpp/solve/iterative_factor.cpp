#include "base/lanes.hpp"
#include "linalg/conjugate_gradients.hpp"
#include "solve/factors.hpp"
#include "solve/low_rank.hpp"

namespace krr {
namespace {

/// The root mean square of a row, or less if a few large entries dominate it. For normal entries,
/// three times the lower quartile is the root mean square. Ten decades below that, entries are
/// beyond what the iteration can resolve.
double typical_size(View<double> row) {
  std::vector<double> sizes(row.cols);
  for (Index i = 0; i < row.cols; ++i) sizes[i] = std::abs(row(0, i));
  const double rms =
      std::sqrt(std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), 0.0) / row.cols);
  const auto quartile = sizes.begin() + row.cols / 4;
  std::nth_element(sizes.begin(), quartile, sizes.end());
  return std::clamp(3 * *quartile, 1e-10 * rms, rms);
}

struct Convergence {
  int iterations;
  bool converged;
  double error;  ///< in the energy norm, for the worst output
};

/// Solves x A = rhs, starting from x = 0.
///
/// The error of a prediction at any point is at most the energy norm of the error of x, whose
/// square is the sum of what all later steps gain. The sum over the last quarter of the steps
/// estimates it from above. It is compared with the typical size of x times the smallest Rayleigh
/// quotient seen, which is about the size of a leave-one-out residual.
template <class T>
Convergence converge(const Operator<T>& apply, const Operator<T>& precondition, View<T> rhs,
                     Index outputs, Index first_probe, int window, View<T> x) {
  // A fifth of the promise. Double-double is called for where errors are unusually small.
  const double tolerance = kIsExtended<T> ? 1e-5 : 1e-3;
  double worst = 0;
  const auto done = [&](Descent& descent, View<T>) {
    const int steps = descent.iterations;
    bool converged = steps >= window, probed = converged;
    worst = 0;
    for (Index r = 0; r < descent.active; ++r) {
      const std::vector<double>& gains = descent.gains[r];
      const auto recent = gains.end() - std::min(steps, std::max(window, steps / 4));
      const double error = std::sqrt(std::accumulate(recent, gains.end(), 0.0));
      // Only the size of a probe's solution matters, so a tenth of its energy norm will do.
      const double allowed =
          r >= first_probe
              ? 0.1 * std::sqrt(std::accumulate(gains.begin(), recent, 0.0))
              : tolerance * descent.quotient * typical_size(x.rounded().row_range(r, 1));
      (r >= first_probe ? probed : converged) &= error <= allowed;
      if (r < outputs) worst = std::max(worst, error);
    }
    // The probes are done long before the rest, and most of the work of a step is theirs.
    if (probed) descent.active = std::min(descent.active, first_probe);
    return converged && probed;
  };
  const Descent descent = conjugate_gradients<T>(apply, precondition, rhs, x, kMaxIterations, done);
  return {descent.iterations, descent.converged, worst};
}

template <class T>
class IterativeFactor final : public Factor<T> {
 public:
  IterativeFactor(const Training<T>& training, const PivotedCholesky<T>& pivoted, double sigma,
                  Index n)
      : Factor<T>(training.scales(sigma, n)),
        low_rank_(training, pivoted, n, false),
        exact_(pivoted.converged()),
        whole_(pivoted.truncation(0)),
        // As for the Cholesky factor of a flat kernel.
        level_(training.gram.entry_error() + 0.1 * kEpsilon<T> * std::sqrt(n) +
               (exact_ ? whole_.entry_error : 0)),
        product_(training.product(sigma, n)) {}

  void shift(Lambdas lambdas) override {
    lambda_ = lambdas[0];
    // Woodbury's formula has the relative error epsilon trace / shift. What the factor leaves out
    // acts like a further shift, which also keeps that error to a thousandth. An exact factor takes
    // lambda itself, and is of no use once the error passes a hundredth.
    const double rounding = kEpsilon<T> * low_rank_.trace();
    const double left_out = whole_.mean * low_rank_.trace() / std::ssize(this->scales_);
    const double shift = exact_ ? lambda_ : std::max(lambda_ + left_out, 1e3 * rounding);
    usable_ = rounding <= 1e-2 * shift;
    if (usable_) low_rank_.shift({&shift, 1});
  }

  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override {
    if (!usable_ || !low_rank_.normal().data) return {Outcome{}};
    const Operator<T> precondition = [&](View<T> v) {
      Matrix<T> x(v.rows, v.cols);
      low_rank_.solve(v, sides, x);
      return x;
    };
    const Operator<T> apply = [&](View<T> v) {
      Matrix<T> image =
          exact_ ? copy_as<T>(low_rank_.expand(low_rank_.project(v)).t()) : product_(v);
      add_multiple<T>(lambda_, v, image);
      return image;
    };
    fill(out, 0.0);
    // Steps gain unevenly, so three in a row must be small. With an exact factor each is a round
    // of refinement, and gains far less than the last.
    const Convergence state = converge<T>(apply, precondition, rhs, sides.outputs,
                                          sides.first_probe, exact_ ? 1 : 3, out);
    // With an exact factor, only rounding errors can keep the iteration from converging.
    if (!state.converged) return {Outcome{.status = exact_ ? Status::kStrained : Status::kStalled}};
    Outcome outcome = this->judge(out, sides, level_);
    // The estimate bounds the worst point, and is from before the last quarter of the steps. Beside
    // dense fits, typical errors are under a tenth of it.
    outcome.slack = state.error / 10;
    outcome.iterations = state.iterations;
    return {outcome};
  }

  double log_determinant(Index n) const override {
    return exact_ ? low_rank_.log_determinant(n) : NAN;
  }

 private:
  LowRankFactor<T> low_rank_;
  bool exact_, usable_ = false;
  Truncation whole_;
  double level_, lambda_ = 0;
  Operator<T> product_;
};

}  // namespace

template <class T>
std::unique_ptr<Factor<T>> iterative_factor(const Training<T>& training,
                                            const PivotedCholesky<T>& pivoted, double sigma,
                                            Index n) {
  return std::make_unique<IterativeFactor<T>>(training, pivoted, sigma, n);
}

#define INSTANTIATE(T)                                                     \
  template std::unique_ptr<Factor<T>> iterative_factor(const Training<T>&, \
                                                       const PivotedCholesky<T>&, double, Index);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
