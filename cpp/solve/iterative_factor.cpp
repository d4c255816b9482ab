#include "base/lanes.hpp"
#include "solve/factors.hpp"
#include "solve/low_rank.hpp"

namespace krr {
namespace {

template <class T>
class IterativeFactor final : public Iteration<T> {
 public:
  IterativeFactor(const Training<T>& training, const PivotedCholesky<T>& pivoted, double sigma,
                  Index n, Operator<T> product, Stopping stopping)
      : Iteration<T>(training, sigma, n, stopping),
        low_rank_(training, pivoted, n, false),
        exact_(pivoted.converged()),
        whole_(pivoted.truncation(0)),
        product_(std::move(product)) {
    if (!exact_) return;
    this->level_ += whole_.entry_error;
    product_ = [this](View<T> v) { return copy_as<T>(low_rank_.expand(low_rank_.project(v)).t()); };
  }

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
    // Steps gain unevenly, so three in a row must be small. With an exact factor each is a round
    // of refinement, and gains far less than the last.
    Outcome outcome =
        this->iterate(product_, precondition, lambda_, exact_ ? 1 : 3, rhs, sides, out);
    // With an exact factor, only rounding errors can keep the iteration from converging.
    if (exact_ && outcome.status == Status::kStalled) outcome.status = Status::kStrained;
    return {outcome};
  }

  double log_determinant(Index n) const override {
    return exact_ ? low_rank_.log_determinant(n) : NAN;
  }

 private:
  LowRankFactor<T> low_rank_;
  bool exact_, usable_ = false;
  Truncation whole_;
  double lambda_ = 0;
  Operator<T> product_;
};

}  // namespace

template <class T>
std::unique_ptr<Factor<T>> iterative_factor(const Training<T>& training,
                                            const PivotedCholesky<T>& pivoted, double sigma,
                                            Index n, Operator<T> product, Stopping stopping) {
  return std::make_unique<IterativeFactor<T>>(training, pivoted, sigma, n, std::move(product),
                                              stopping);
}

#define INSTANTIATE(T)                                  \
  template std::unique_ptr<Factor<T>> iterative_factor( \
      const Training<T>&, const PivotedCholesky<T>&, double, Index, Operator<T>, Stopping);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
