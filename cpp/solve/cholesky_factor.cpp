#include <utility>

#include "base/lanes.hpp"
#include "linalg/cholesky.hpp"
#include "solve/factors.hpp"

namespace krr {
namespace {

template <class T>
class CholeskyFactor final : public Factor<T> {
 public:
  CholeskyFactor(const Training<T>& training, double sigma, Ids sizes)
      : Factor<T>(training.scales(sigma, sizes.back())),
        training_(training),
        sigma_(sigma),
        sizes_(std::move(sizes)),
        a_(sizes_.back(), sizes_.back()) {
    training.assemble(sigma, a_);
    // The errors of a row's long sums add up at random. The share is from tests/calibration.py.
    for (const Index n : sizes_) {
      levels_.push_back(training.gram.entry_error() +
                        0.1 * kEpsilon<T> * coherence(leading(n).rounded(), this->scales_));
    }
  }

  void shift(Lambdas lambdas) override {
    factored_ = 0;
    // Smaller sets may survive where the largest breaks down.
    for (auto n = sizes_.rbegin(); n != sizes_.rend() && !factored_; ++n) {
      // Assembling again costs little beside the factorisation, and saves a second matrix.
      if (!std::exchange(fresh_, false)) training_.assemble(sigma_, leading(*n));
      if (cholesky_shifted(leading(*n), lambdas[0])) factored_ = *n;
    }
  }

  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override {
    if (rhs.cols > factored_) return {Outcome{}};
    copy(rhs, out);
    solve_cholesky(leading(rhs.cols), out);
    const double level = levels_[std::ranges::find(sizes_, rhs.cols) - sizes_.begin()];
    return {this->judge(out, sides, level)};
  }

  double log_determinant(Index n) const override {
    return krr::log_determinant(leading(n).rounded());
  }

  void inverse_blocks(const Partition& groups, View<T> out) override {
    krr::inverse_blocks<T>(a_, groups, out);
  }

  Matrix<T> split(View<T> x) const override {
    solve_forward<T>(a_, x);
    return {};
  }

 private:
  View<T> leading(Index n) const { return a_.block(0, 0, n, n); }

  const Training<T>& training_;
  double sigma_;
  Ids sizes_;
  std::vector<double> levels_;  ///< for each size
  Matrix<T> a_;
  bool fresh_ = true;  ///< whether a_ still holds the kernel
  Index factored_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Factor<T>> cholesky_factor(const Training<T>& training, double sigma, Ids sizes) {
  return std::make_unique<CholeskyFactor<T>>(training, sigma, std::move(sizes));
}

template std::unique_ptr<Factor<double>> cholesky_factor(const Training<double>&, double, Ids);
template std::unique_ptr<Factor<Extended>> cholesky_factor(const Training<Extended>&, double, Ids);

}  // namespace krr
