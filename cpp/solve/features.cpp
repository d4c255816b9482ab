#include "solve/features.hpp"

#include <optional>

#include "base/lanes.hpp"
#include "base/threads.hpp"
#include "linalg/cholesky.hpp"
#include "solve/leave_out.hpp"
#include "solve/low_rank.hpp"

namespace krr {
namespace {

template <class T>
class FeatureSolver {
 public:
  FeatureSolver(const PivotedCholesky<T>& pivoted, const Prepared<T>& prepared,
                const Training<T>& training, const Request& request, Index n, bool approximate)
      : training_(training),
        request_(request),
        approximate_(approximate),
        factor_(training, pivoted, n, true),
        rhs_(right_hand_sides<T>(prepared, training, factor_, n)),
        s_(request, sides_of(training.data, request.probing), factor_.gram().rows, 0) {}

  Solutions<T> solve() {
    const Matrix<T> projected = factor_.project(rhs_);
    std::optional<LeaveOut<T>> left_out;
    if (request_.groups) left_out.emplace(factor_, training_, request_);
    for (Index l = 0; l < std::ssize(s_.cells); ++l) {
      solve_normal_equations(l, projected);
      if (left_out && s_.cells[l].usable()) left_out->take_blocks(l, 1);
    }
    if (approximate_ && !left_out) return std::move(s_);
    refine();
    Matrix<T> beta = training_residuals(true);
    if (!approximate_) estimate_noise(beta);
    if (left_out) {
      s_.residuals = std::move(beta);
      left_out->finish(s_, {}, 0);
    }
    return std::move(s_);
  }

 private:
  void solve_normal_equations(Index l, View<T> projected) {
    const double lambda = request_.lambdas[l], heaviest = factor_.heaviest();
    Cell& cell = s_.cells[l];
    cell.level = approximate_ ? 0 : factor_.truncation(lambda).entry_error;
    cell.probe_bound = heaviest / std::sqrt(lambda);
    // H is 1 / lambda in nearly all directions, and N has the condition trace / lambda.
    cell.set_strain(std::max(lambda > 0 ? strain_bound(cell.level, rhs_.cols, heaviest, lambda) : 0,
                             4 * kEpsilon<T> * factor_.trace() / lambda));
    if (cell.status != Status::kSolved) return;
    factor_.shift({&lambda, 1});
    if (!factor_.normal().data) {
      cell = {};
      return;
    }
    const Matrix<T> w = copy_as<T>(projected.col_range(0, factor_.normal().rows));
    solve_cholesky<T>(factor_.normal(), w);
    cell.outputs = s_.append(l, w, {}, 0, training_.data.outputs());
    s_.attach_probes(request_, l, rhs_.cols, w, {});
  }

  /// Rows of the system by rows of the coefficients. They equal lambda beta.
  Matrix<T> training_residuals(bool over_lambda) const {
    Matrix<T> residuals = factor_.expand(s_.coefficients());
    parallel_for(residuals.cols, [&](Index r) {
      const auto [l, side] = s_.rows[r];
      for (Index i = 0; i < residuals.rows; ++i)
        residuals.set(i, r, rhs_(side, i) - residuals(i, r));
      if (over_lambda) scale<T>(T(1.0) / T(request_.lambdas[l]), residuals.col_range(r, 1));
    });
    return residuals;
  }

  /// Normal equations square the conditioning of the features, which is poor where a test point
  /// was a pivot. One correction from the features themselves leaves only errors that act like
  /// noise on the labels, which the probes measure.
  void refine() {
    if (s_.rows.empty()) return;
    const Matrix<T> defects = factor_.project(training_residuals(false).t());
    for (Index l = 0; l < std::ssize(s_.cells); ++l) {
      if (!s_.cells[l].usable()) continue;
      factor_.shift(request_.lambdas.subspan(l, 1));
      const auto outputs = [&](View<T> all) {
        return all.block(s_.cells[l].outputs, 0, training_.data.outputs(), factor_.normal().rows);
      };
      const View<T> w = outputs(s_.coefficients()), step = outputs(defects);
      const Index first = training_.data.free();
      add_multiple<T>(-request_.lambdas[l], w.col_range(first, w.cols),
                      step.col_range(first, w.cols));
      solve_cholesky(factor_.normal(), step);
      add_multiple<T>(1.0, step, w);
    }
  }

  /// To the errors of the kernel, it adds those of summing the features.
  void estimate_noise(View<T> beta) {
    const View<T> gram = factor_.gram();
    parallel_for(std::ssize(s_.cells), [&](Index l) {
      Cell& cell = s_.cells[l];
      for (Index r = cell.outputs; cell.usable() && r < cell.outputs + training_.data.outputs();
           ++r) {
        double size = 0, terms = 0;
        for (Index i = 0; i < beta.rows; ++i) {
          size += std::pow(high(beta(i, r)) * factor_.scales()[i], 2);
        }
        for (Index k = 0; k < gram.rows; ++k) {
          terms += high(gram(k, k)) * std::pow(high(s_.storage(r, k)), 2);
        }
        cell.noise =
            std::max(cell.noise, cell.level * std::sqrt(size) +
                                     2 * kEpsilon<T> * std::sqrt(terms) / factor_.heaviest());
      }
    });
  }

  const Training<T>& training_;
  const Request& request_;
  bool approximate_;
  LowRankFactor<T> factor_;
  Matrix<T> rhs_;
  Solutions<T> s_;
};

}  // namespace

template <class T>
Solutions<T> solve_in_features(const PivotedCholesky<T>& pivoted, const Prepared<T>& prepared,
                               const Training<T>& training, const Request& request, Index n,
                               bool approximate) {
  return FeatureSolver<T>(pivoted, prepared, training, request, n, approximate).solve();
}

#define INSTANTIATE(T)                                                                   \
  template Solutions<T> solve_in_features(const PivotedCholesky<T>&, const Prepared<T>&, \
                                          const Training<T>&, const Request&, Index, bool);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
