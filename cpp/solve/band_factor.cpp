#include <optional>

#include "base/threads.hpp"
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
    blocks ? reduction_->basis(a_) : void(a_ = {});
    // A set of lanes for each thread, in the place of the kernel or in an eighth of that.
    const Index sets = n / ((blocks ? 8 : 1) * (width + 1) * lanes_);
    bands_.resize(std::clamp<Index>(sets, 1, team_size()));
  }

  Index batch() const override { return std::ssize(bands_) * lanes_; }

  void shift(Lambdas lambdas) override {
    shifts_ = std::ssize(lambdas);
    each_band([&](auto& band, Index first, Index count) {
      band.emplace(reduction_->band(), lambdas.subspan(first, count));
    });
  }

  void to_basis(View<T> x) const override { reduction_->to_band_basis(x); }
  void from_basis(View<T> x) const override { reduction_->from_band_basis(x); }

  std::vector<Outcome> solve(View<T> rhs, const Sides& sides, View<T> out) override {
    std::vector<Outcome> outcomes(shifts_);
    each_band([&](auto& band, Index first, Index count) {
      const Index q = rhs.rows;
      band->solve(rhs, out.row_range(first * q, count * q));
      for (Index s = first; s < first + count; ++s) {
        if (!band->positive(s - first)) continue;
        outcomes[s] = this->judge(out.row_range(s * q, q), sides, level_);
      }
    });
    return outcomes;
  }

  void inverse_blocks(const Partition& groups, View<T> out) override {
    // One after another, since the threads that share a band also share its place in the cache.
    for (Index first = 0; first < shifts_; first += lanes_) {
      bands_[first / lanes_]->inverse_blocks(a_, groups, out.col_range(first, lanes_));
    }
  }

 private:
  template <class Work>
  void each_band(Work work) {
    parallel_chunks(shifts_, lanes_,
                    [&](Index first, Index count) { work(bands_[first / lanes_], first, count); });
  }

  const Index lanes_ = ShiftedBand<T>::capacity();
  Matrix<T> a_;  ///< the kernel, and then Q if blocks are wanted
  double level_;
  std::optional<BandReduction<T>> reduction_;
  std::vector<std::optional<ShiftedBand<T>>> bands_;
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
