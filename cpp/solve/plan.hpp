// The one place that chooses a method, by its cost and its memory, for fits and sweeps alike.
// tasks/ladder.hpp chooses the Stage. A choice depends on the shape of the work and on the memory
// allowed, never on the threads or on timings, so results can be reproduced.
#pragma once

#include <optional>

#include "solve/pivoted_cholesky.hpp"
#include "solve/solutions.hpp"

namespace krr {

/// How much to pay for accuracy, in the order in which it is tried. A careful stage rules out band
/// reduction and low rank, whose rounding errors are larger, and estimates its own more closely.
enum class Stage {
  kQuick,
  kCareful,
  kRefined,  ///< a float64 factor, with residuals and predictions in double-double
  kExtended,
  kExtendedCareful,
};

constexpr bool is_extended(Stage stage) { return stage >= Stage::kRefined; }
constexpr bool is_careful(Stage stage) {
  return stage == Stage::kCareful || stage == Stage::kExtendedCareful;
}

/// The shape of the work for one sigma, counted in samples.
struct Workload {
  Ids sizes;  ///< ascending training sizes of the largest fold
  double folds = 1;
  double held_out = 0;  ///< in each fold
  /// If groups are left out by blocks of the inverse: the mean size of a sample's group.
  double group = 0;
};

/// How to solve for one sigma.
struct Route {
  Index workload;  ///< which of the plan's
  Method method;   ///< unless a low rank turns up. kIterative means that no matrix fits.
  bool refined = false;
  Index trial_rank = 0;  ///< the largest rank that is worth trying first
  double cost = 0;       ///< in float64 operations at the rate of a large matrix product
  double bytes = 0;      ///< that one fold holds at once, with a matrix

  bool has_matrix() const { return method != Method::kIterative && method != Method::kLowRank; }
};

class Plan {
 public:
  /// `workloads` are different ways to the same result. `rank` is that of a Nystroem approximation,
  /// or zero for the exact model. The Data must outlive the plan.
  Plan(const Data& data, Stage stage, std::vector<Workload> workloads, Index rank, double memory);

  const Workload& workload(Index k) const { return workloads_[k]; }
  double memory() const { return memory_; }
  /// With this much memory, no choice for such a grid would be different with more.
  double ample_memory(Index n_lambdas, Index n_sigmas = 1) const;
  /// The coefficients of more lambda than this would crowd out the kernel matrix.
  Index most_lambdas() const;

  /// The cheapest that fits. The request's groups play no part.
  Route route(const Request& request) const;
  /// The cheapest workload for a factor of that rank.
  Index low_rank_workload(const Request& request, Index rank) const;
  /// Whether storing what all sigma share repays its memory, over that many assemblies.
  bool worth_tabulating(const Route& route, double assemblies) const;
  /// What Gram::store() needs for so many sigma.
  double storing_bytes(Index n_sigmas) const;
  /// The operations of one pass of it.
  double storing_cost() const;
  /// How many sigma it has room for beside the route. Zero for a kind that stores none.
  Index storable(const Route& route) const;
  /// Whether a float64 factor with refinement beats one in double-double, for a single lambda.
  bool worth_refining() const;

  /// The factor of `all` the samples that the route asks for, or nothing if the kernel's rank is
  /// too high and the matrix fits. A preconditioner need not have converged. Throws TooLarge if
  /// there is no way on.
  template <class T>
  std::optional<PivotedCholesky<T>> pivot(const Route& route, const Request& request,
                                          const Gram<T>& gram, const Selection& trainable,
                                          const Selection& all) const;

  /// For a route with a matrix, or else a pivoted factor. `sizes` counts rows, and holds several
  /// only for kCholesky. `direct` asks for blocks of the inverse or the determinant.
  template <class T>
  std::unique_ptr<Factor<T>> factor(const Route& route, const Request& request,
                                    const Training<T>& training, const Ids& sizes, bool direct,
                                    Index sides, const PivotedCholesky<T>* pivoted = nullptr) const;

  /// One Solutions for each of the ascending `sizes`, which count samples.
  template <class T>
  std::vector<Solutions<T>> solve(const Route& route, const Request& request,
                                  const Prepared<T>& prepared, const Training<T>& training,
                                  Ids sizes, const PivotedCholesky<T>* pivoted = nullptr) const;

 private:
  double number() const { return is_extended(stage_) ? 16 : 8; }
  double sides() const { return data_.outputs() + data_.free() + kProbes; }
  Route matrix_route(Index k, const Request& request) const;
  Index affordable_rank(const Route& route, const Request& request) const;
  bool takes_shortcut(const Route& route, const Request& request, Index n) const;

  const Data& data_;
  Stage stage_;
  std::vector<Workload> workloads_;
  Index rank_;
  double memory_;
};

/// About the least lambda that can be vouched for with a singular kernel of unit diagonal.
double least_lambda(Index rows, bool extended);

}  // namespace krr
