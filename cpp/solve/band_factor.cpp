#include <optional>

#include "linalg/band_reduction.hpp"
#include "linalg/shifted_band.hpp"
#include "solve/factors.hpp"

namespace krr {
namespace {

/// A wider band makes the reduction quicker, and the work for each lambda slower. The steps are
/// where timings cross over. `share` is the work of all lambda over that of the reduction, for
/// each unit of width.
Index bandwidth(Index n, Index n_lambdas, Index n_sides, bool blocks) {
  const double per_lambda = 4 * n_sides + (blocks ? n : 0);
  const double share = n_lambdas * per_lambda / n / n;
  if (n < 160 || share > 0.3) return 8;
  if (n < 700 || share > 0.02) return 16;
  return n < 3000 || blocks ? 24 : 48;
}

template <class T>
class BandFactor final : public Factor<T> {
 public:
  BandFactor(const Training<T>& training, double sigma, Index n, Index width, bool blocks)
      : Factor<T>(training.scales(sigma, n)), a_(n, n) {
    std::vector<double>& scales = this->scales_;
    training.assemble(sigma, a_);
    level_ = training.gram.entry_error() + kEpsilon<T> * coherence(a_.rounded(), scales);
    // Reflections mix the rows, so each inherits the rounding errors of the largest.
    scales.assign(n, std::ranges::max(scales));
    reduction_.emplace(a_, width);
    if (blocks) reduction_->basis(a_);
  }

  Index batch() const override { return ShiftedBand<T>::capacity(); }

  void shift(Lambdas lambdas) override {
    band_.emplace(reduction_->band(), lambdas);
    shifts_ = std::ssize(lambdas);
  }

  void to_basis(View<T> x) const override { reduction_->to_band_basis(x); }
  void from_basis(View<T> x) const override { reduction_->from_band_basis(x); }

  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override {
    band_->solve(rhs, out);
    std::vector<Outcome> outcomes(shifts_);
    for (Index s = 0; s < shifts_; ++s) {
      if (!band_->positive(s)) continue;
      outcomes[s] = this->judge(out.row_range(s * rhs.rows, rhs.rows), sides, level_);
    }
    return outcomes;
  }

  void inverse_blocks(const Partition& groups, View<T> out) override {
    band_->inverse_blocks(a_, groups, out);
  }

 private:
  Matrix<T> a_;  ///< the kernel, and then Q if blocks are wanted
  double level_;
  std::optional<BandReduction<T>> reduction_;
  std::optional<ShiftedBand<T>> band_;
  Index shifts_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Factor<T>> band_factor(const Training<T>& training, double sigma, Index n,
                                       Index n_lambdas, Index n_sides, bool blocks) {
  const Index width = bandwidth(n, n_lambdas, n_sides, blocks);
  return std::make_unique<BandFactor<T>>(training, sigma, n, width, blocks);
}

#define INSTANTIATE(T)                                                                             \
  template std::unique_ptr<Factor<T>> band_factor(const Training<T>&, double, Index, Index, Index, \
                                                  bool);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
