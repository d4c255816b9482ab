#include <utility>

#include "base/errors.hpp"
#include "base/lanes.hpp"
#include "linalg/cholesky.hpp"
#include "solve/factors.hpp"

namespace krr {
namespace {

template <class T>
class CholeskyFactor final : public Factor<T> {
 public:
  CholeskyFactor(const Training<T>& training, double sigma, Ids sizes, KeptFactors* kept)
      : Factor<T>(training.scales(sigma, sizes.back())),
        training_(training),
        sigma_(sigma),
        sizes_(std::move(sizes)),
        kept_(kept ? &kept->in<T>() : nullptr) {
    const Index rows = sizes_.back();
    if (kept_ && kept_->lower) known_ = kept_->lower->rows;
    ensure(!kept_ || (sizes_.size() == 1 && known_ <= rows), "a kept factor of the first rows");
    if (known_ == rows) {
      a_ = kept_->lower;
      levels_ = {kept_->level};
      return;
    }
    a_ = std::make_shared<Matrix<T>>(rows, rows);
    // The known rows would only give the level, and where entries are dear the kept one will do.
    const Index first = training.data.traits().stored ? known_ : 0;
    training.assemble(sigma, *a_, first);
    // The errors of a row's long sums add up at random. The share is from tests/calibration.py.
    for (const Index n : sizes_) {
      levels_.push_back(training.gram.entry_error() +
                        0.1 * kEpsilon<T> * coherence(leading(n).rounded(), this->scales_, first));
    }
    if (first) levels_[0] = std::max(levels_[0], kept_->level);
  }

  void shift(Lambdas lambdas) override {
    if (known_) {
      if (a_ != kept_->lower) copy<T, T>(*kept_->lower, leading(known_));
      if (a_ == kept_->lower || extend_cholesky<T>(*a_, known_, lambdas[0])) factored_ = a_->rows;
    } else {
      factorise(lambdas[0]);
    }
    if (kept_ && factored_) *kept_ = {a_, levels_[0]};
  }

  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override {
    if (rhs.cols > factored_) return {Outcome{}};
    copy(rhs, out);
    solve_cholesky(leading(rhs.cols), out);
    const double level = levels_[std::ranges::find(sizes_, rhs.cols) - sizes_.begin()];
    return {this->judge(out, sides, level)};
  }

  double log_determinant(Index n) const override {
    return n <= factored_ ? krr::log_determinant(leading(n).rounded()) : NAN;
  }

  void inverse_blocks(const Partition& groups, View<T> out) override {
    krr::inverse_blocks<T>(*a_, groups, out);
  }

  Matrix<T> split(View<T> x) const override {
    solve_forward<T>(*a_, x);
    return {};
  }

  void join(View<T> x) const override { solve_backward<T>(*a_, x); }

  View<T> invert_less(View<T> y) override {
    ensure(!kept_, "a factor that is not kept");
    invert_cholesky<T>(*a_, y);
    factored_ = 0;
    return *a_;
  }

 private:
  View<T> leading(Index n) const { return a_->block(0, 0, n, n); }

  void factorise(double lambda) {
    factored_ = 0;
    // Smaller sets may survive where the largest breaks down.
    for (auto n = sizes_.rbegin(); n != sizes_.rend() && !factored_; ++n) {
      // Assembling again costs little beside the factorisation, and saves a second matrix.
      if (!std::exchange(fresh_, false)) training_.assemble(sigma_, leading(*n));
      if (cholesky_shifted(leading(*n), lambda)) factored_ = *n;
    }
  }

  const Training<T>& training_;
  double sigma_;
  Ids sizes_;
  std::vector<double> levels_;  ///< for each size
  KeptFactors::One<T>* kept_;
  Index known_ = 0;  ///< the rows of the factor that was kept
  std::shared_ptr<const Matrix<T>> a_;
  bool fresh_ = true;  ///< whether a_ still holds the kernel
  Index factored_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Factor<T>> cholesky_factor(const Training<T>& training, double sigma, Ids sizes,
                                           KeptFactors* kept) {
  return std::make_unique<CholeskyFactor<T>>(training, sigma, std::move(sizes), kept);
}

template std::unique_ptr<Factor<double>> cholesky_factor(const Training<double>&, double, Ids,
                                                         KeptFactors*);
template std::unique_ptr<Factor<Extended>> cholesky_factor(const Training<Extended>&, double, Ids,
                                                           KeptFactors*);

}  // namespace krr
