#include "solve/shortcut.hpp"

#include <optional>

#include "base/random.hpp"
#include "gram/tiles.hpp"
#include "linalg/cholesky.hpp"
#include "solve/factors.hpp"

namespace krr {
namespace {

constexpr Index kLeastRows = 3000;

/// Nobody asked for an iteration, so its error must be as hard to notice as rounding.
constexpr double kTolerance = 1e-5;
/// The logarithm of how far the error must fall for that, in a typical problem.
constexpr double kFall = 20;

/// The operations that take as long as reading a float64 from memory, and as first writing one.
constexpr double kRead = 25, kWrite = 60;

/// An estimate must promise this share of the alternative, since it may be too hopeful.
constexpr double kWorthwhile = 0.85;
/// The share of a Cholesky factor's time that pivoting may take before it promises anything.
constexpr double kLook = 0.015;

/// Of conjugate gradients, by Chebyshev's bound.
double steps_for(double condition) {
  const double root = std::sqrt(std::max(condition, 1.001));
  return 2 + kFall / std::log((root + 1) / (root - 1));
}

/// What the ways cost, in the unit of costs.hpp.
struct Prices {
  double n, entry, sides;

  double entries() const { return n * n / 2; }
  double dense() const { return n * n * n / 3 + entries() * (entry + 2 * kWrite + 4 * sides); }
  bool stores(double steps) const { return steps * entry > entry + kWrite + steps * kRead; }
  double products(double steps) const {
    const double each = stores(steps) ? entry + kWrite + steps * kRead : steps * entry;
    return entries() * (each + steps * 4 * sides);
  }
  double single(double steps) const {
    return n * n * n / 6 + products(steps) +
           entries() * (kWrite + (stores(steps) ? 0 : entry) + steps * (kRead + 2 * sides));
  }
  double pivoting(double rank) const { return n * rank * (1.2 * rank + entry + 200); }
  double pivoted(double rank, double steps) const {
    return pivoting(rank) + products(steps) +
           n * rank * (1.2 * rank + steps * (2 * kRead + 4 * sides));
  }
};

/// About the least eigenvalue of the system scaled to a unit diagonal, with that shift. It follows
/// how the solution for a random vector grows from half of a sample of the rows to all of it.
double least_eigenvalue(const Training<double>& training, double sigma, Index n, double shift) {
  // In runs, since neighbouring rows may share their work, as those of a molecule's frame do.
  constexpr Index run = 24;
  Ids starts = id_range(0, n / run), ids;
  std::ranges::sort(starts, {}, [](Index k) { return uniform(0, k); });
  for (Index k = 0; k < n / 16 * 2; ++k) {
    ids.push_back(training.samples->ids[starts[k / run] * run + k % run]);
  }
  const auto sample = training.data.observations.select(std::move(ids), Rows::kAll);
  const std::vector<double> sizes = training.gram.magnitudes(sigma, *sample);
  const Index m = sample->rows();
  const Matrix<double> a(m, m);
  fill_lower<double>(
      a,
      [&](Index i, Index j, View<double> tile) {
        training.gram.tile(sigma, *sample, i, *sample, j, tile);
      },
      training.data.traits().tile_rows);
  for (Index i = 0; i < m; ++i) a.set(i, i, a(i, i) + shift * sizes[i] * sizes[i]);
  if (!cholesky<double>(a)) return shift;
  const auto growth = [&](Index rows) {
    const Matrix<double> x(kProbes, rows);
    for (Index k = 0; k < kProbes * rows; ++k)
      x.set(k % kProbes, k / kProbes, probe(0, k) * sizes[k / kProbes]);
    solve_cholesky<double>(a.block(0, 0, rows, rows), x);
    double squares = 0;
    for (Index k = 0; k < kProbes * rows; ++k)
      squares += std::pow(x(k % kProbes, k / kProbes) * sizes[k / kProbes], 2);
    return std::sqrt(squares / (kProbes * rows));
  };
  // There are three doublings to go, and the least eigenvalue lies below the typical ones.
  const double whole = growth(m), factor = std::max(whole / growth(m / 2), 1.0);
  return std::fmax(shift, 0.25 / (whole * std::pow(factor, 3)));
}

class QuickestFactor final : public Factor<double> {
 public:
  QuickestFactor(const Training<double>& training, double sigma, Index n, KeptFactors* kept)
      : Factor(training.scales(sigma, n)),
        training_(training),
        sigma_(sigma),
        n_(n),
        kept_(kept),
        prices_{1.0 * n, training.data.traits().entry_cost,
                1.0 + training.data.outputs() + training.data.free()},
        diagonal_(std::inner_product(scales_.begin(), scales_.end(), scales_.begin(), 0.0) / n) {}

  void shift(Lambdas lambdas) override {
    lambda_ = lambdas[0];
    chosen_.reset();
    pivoted_.reset();
    const double shift = lambda_ / diagonal_,
                 least = least_eigenvalue(training_, sigma_, n_, shift);
    const double steps = steps_for(1 + 2 * single_rounding(n_) / least);
    const double single = multiplies_by_blas() ? INFINITY : prices_.single(steps);
    iterates_ = true;
    if (try_pivots(std::min(single, prices_.dense()), shift, least)) return;
    if (!(single < kWorthwhile * prices_.dense())) return factorise();
    chosen_ = single_factor(training_, sigma_, n_, prices_.stores(steps), least, stopping());
    chosen_->shift({&lambda_, 1});
  }

  std::vector<Outcome> solve(View<double> rhs, const Sides& sides, View<double> out) override {
    std::vector<Outcome> outcomes = chosen_->solve(rhs, sides, out);
    if (!iterates_ || outcomes[0].status == Status::kSolved) return outcomes;
    factorise();
    return chosen_->solve(rhs, sides, out);
  }

  double log_determinant(Index n) const override { return chosen_->log_determinant(n); }

 private:
  /// Once the steps have cost as much as a Cholesky factor, that is the safer way on.
  Stopping stopping() const {
    return {kTolerance, static_cast<int>(100 * prices_.dense() / prices_.products(100)) + 10};
  }

  void factorise() {
    iterates_ = false;
    chosen_.reset();
    pivoted_.reset();
    chosen_ = cholesky_factor(training_, sigma_, {n_}, kept_);
    chosen_->shift({&lambda_, 1});
  }

  /// The largest eigenvalue that the first k truncations leave out, from the fall of the trace over
  /// their last third.
  double left_out(const std::vector<Truncation>& history, Index k) const {
    Index j = k - 1;
    while (3 * history[j].rank > 2 * history[k].rank) --j;
    return n_ * (history[j].mean - history[k].mean) / (history[k].rank - history[j].rank);
  }

  bool try_pivots(double alternative, double shift, double least) {
    const Traits& traits = training_.data.traits();
    // With the stored half of the matrix, it stays below the memory of a whole one.
    const Index most = std::min(n_ / 5, n_ * n_ / 4 / traits.trainable);
    const auto steps = [&](double top) { return steps_for((top + shift) / least); };
    double price = INFINITY, top = 0;
    const auto go_on = [&](const std::vector<Truncation>& history) {
      const Index last = std::ssize(history) - 1;
      const double rank = history[last].rank;
      if (last < 2) return true;
      top = left_out(history, last);
      price = prices_.pivoted(rank, steps(top));
      // The eigenvalues are taken to go on falling as the same power of the rank.
      Index half = 1;
      while (half < last - 1 && 2 * history[half + 1].rank <= rank) ++half;
      const double power =
          std::log(left_out(history, half) / top) / std::log(rank / history[half].rank);
      double best = INFINITY;
      for (double next = 1.15 * rank; next < most; next *= 1.15) {
        best = std::fmin(best, prices_.pivoted(next, steps(top * std::pow(rank / next, power))));
      }
      const double spent = prices_.pivoting(rank);
      return best < std::min(price, kWorthwhile * alternative) ||
             (spent < kLook * alternative && price > kWorthwhile * alternative);
    };
    all_ = training_.data.observations.select(id_range(0, traits.trainable), Rows::kAll);
    pivoted_.emplace(training_.data, training_.gram, *all_, sigma_,
                     lambda_ / training_.data.largest_weight(), most, Aim::kApproximate, go_on);
    if (!pivoted_->converged() &&
        !(price - prices_.pivoting(pivoted_->rank()) < kWorthwhile * alternative)) {
      pivoted_.reset();
      return false;
    }
    const auto fill = [this](Index i, Index j, View<double> tile) {
      training_.tile(sigma_, i, j, tile);
    };
    chosen_ = iterative_factor(training_, *pivoted_, sigma_, n_,
                               prices_.stores(steps(top)) ? product_by_tiles<double>(n_, fill, true)
                                                          : training_.product(sigma_, n_),
                               stopping());
    chosen_->shift({&lambda_, 1});
    return true;
  }

  const Training<double>& training_;
  double sigma_, lambda_ = 0;
  Index n_;
  KeptFactors* kept_;
  Prices prices_;
  double diagonal_;  ///< the mean of the system's
  std::unique_ptr<Selection> all_;
  std::optional<PivotedCholesky<double>> pivoted_;
  std::unique_ptr<Factor<double>> chosen_;
  bool iterates_ = false;
};

}  // namespace

/// Where entries are dear, assembling takes most of the time, and no way saves that.
bool worth_a_shortcut(const Traits& traits, Index n) {
  return n >= kLeastRows && traits.definite && traits.width == 1 && 2 * traits.entry_cost < n;
}

std::unique_ptr<Factor<double>> quickest_factor(const Training<double>& training, double sigma,
                                                Index n, KeptFactors* kept) {
  return std::make_unique<QuickestFactor>(training, sigma, n, kept);
}

}  // namespace krr
