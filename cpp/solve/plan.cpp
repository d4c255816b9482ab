#include "solve/plan.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "solve/costs.hpp"
#include "solve/factors.hpp"
#include "solve/shortcut.hpp"
#include "solve/span_factor.hpp"

namespace krr {
namespace {

/// How many times longer the same work takes in double-double, and with refinement.
constexpr double kExtendedCost = 7, kRefinedCost = 2;

/// A preconditioner of lower rank is no help.
constexpr Index kLeastRank = 8;

/// A fifth of the promise. Double-double is called for where errors are unusually small. An
/// iteration that takes more steps would lose to a larger preconditioner.
template <class T>
constexpr Stopping kWithoutMatrix{kIsExtended<T> ? 1e-5 : 1e-3, 500};

}  // namespace

Plan::Plan(const Data& data, Stage stage, std::vector<Workload> workloads, Index rank,
           double memory)
    : data_(data), stage_(stage), workloads_(std::move(workloads)), rank_(rank), memory_(memory) {}

double Plan::ample_memory(Index n_lambdas, Index n_sigmas) const {
  const Costs costs{data_, workloads_[0], 1.0 * n_lambdas};
  const double rank = std::min(rank_ ? rank_ : PTRDIFF_MAX, costs.work.sizes.back());
  // Room for a table and for jobs side by side, or for a pivoted factor, in double-double.
  return 16 * (4 * costs.dense_numbers(Method::kBand) * costs.work.sizes.size() +
               2 * rank * data_.traits().samples) +
         storing_bytes(n_sigmas);
}

Index Plan::most_lambdas() const {
  const Ids& sizes = workloads_[0].sizes;
  // They may take a quarter of the memory, and some eight copies of them exist at the worst.
  const double each = 8 * 8 * sides() * sizes.back() * data_.traits().width * sizes.size();
  return std::clamp(memory_ / 4 / each, 1.0, 1e9);
}

Route Plan::matrix_route(Index k, const Request& request) const {
  using enum Method;
  const Workload& work = workloads_[k];
  const Costs costs{data_, work, 1.0 * request.lambdas.size()};
  const bool refined = stage_ == Stage::kRefined && !work.group;
  const double size = refined ? 8 : number();
  const auto dense = [&](Method method) {
    return Route{k, method, refined, 0, costs.dense(method), size * costs.dense_numbers(method)};
  };
  Route best = dense(kCholesky);
  const bool may_band =
      stage_ != Stage::kRefined && !is_careful(stage_) && request.probing != Probing::kStrainOnly;
  // The span method is the Cholesky factor of a smaller system, and so never loses to that.
  // A written-out factor can be extended, though, and is no larger if the span has every direction.
  const bool extends =
      request.extends && data_.traits().width < work.sizes.back() && best.bytes <= memory_;
  if (has_span(data_.observations) && !extends) {
    best = {k, kSpan, refined, 0, work.folds * costs.prediction(), 0};
    // Estimating takes a good part of a solve, and one model has no choice to make.
    if (request.probing == Probing::kStrainOnly) return best;
    for (const Index n : work.sizes) {
      const SpanJob job{n, work.group > 0, static_cast<Index>(sides()), memory_};
      for (const double lambda : request.lambdas) {
        const SpanEstimate one = estimate_span(data_, job, request.sigma, lambda, size);
        const double rows = n * one.width;
        best.cost += work.folds *
                     (job.direct ? 2 * one.cost + costs.blocks(rows, one.width, rows) : one.cost);
        const double blocks = costs.n_lambdas * rows * work.group * one.width;
        best.bytes = std::max(best.bytes, one.bytes + number() * (blocks + costs.vector_numbers()));
      }
    }
  }
  const Route band = dense(kBand);
  if (may_band && band.cost < best.cost && band.bytes <= memory_) return band;
  // Without blocks, the span method trades memory for steps by itself.
  if (best.bytes > memory_ && (best.method != kSpan || work.group)) best.method = kIterative;
  return best;
}

Route Plan::route(const Request& request) const {
  // Without a matrix there are no blocks of the inverse.
  const auto rating = [&](const Route& route) {
    return std::pair(!route.has_matrix(), route.has_matrix() || !workloads_[route.workload].group
                                              ? route.cost
                                              : INFINITY);
  };
  Route best = matrix_route(0, request);
  for (Index k = 1; k < std::ssize(workloads_); ++k) {
    if (const Route other = matrix_route(k, request); rating(other) < rating(best)) best = other;
  }
  if (rank_) {
    const Index rank = std::min(rank_, data_.traits().trainable),
                k = low_rank_workload(request, rank);
    const Costs costs{data_, workloads_[k], 1.0 * request.lambdas.size()};
    best = {k,    Method::kLowRank,     false,
            rank, costs.low_rank(rank), number() * rank * (data_.traits().samples + 3.0 * rank)};
  } else {
    best.trial_rank = affordable_rank(best, request);
  }
  best.cost *= best.refined ? kRefinedCost : is_extended(stage_) ? kExtendedCost : 1;
  return best;
}

Index Plan::low_rank_workload(const Request& request, Index rank) const {
  const auto cost = [&](const Workload& work) {
    return Costs{data_, work, 1.0 * request.lambdas.size()}.low_rank(rank);
  };
  return std::ranges::min_element(workloads_, {}, cost) - workloads_.begin();
}

Index Plan::affordable_rank(const Route& route, const Request& request) const {
  const Traits& traits = data_.traits();
  if (!traits.definite || traits.width > 1) return 0;
  const double n = workloads_[route.workload].sizes.back(), samples = traits.samples;
  const double n_lambdas = request.lambdas.size();
  // The factor takes what the vectors leave of four fifths of the memory. The normal matrices are
  // a few times rank^2, and the rank is at most about ten times the root of the samples.
  const double vectors = sides() * (8 + 2 * n_lambdas) + 2 * traits.footprint;
  const double fits =
      (0.8 * memory_ / number() / samples - vectors) / (1 + 20 / std::sqrt(samples));
  if (!route.has_matrix()) {
    // At rank 10 sqrt(n), building the preconditioner costs as much as a few products with the
    // kernel. A small lambda takes many more of those, and so repays a higher rank.
    const double lambda = request.lambdas[0] / data_.largest_weight();
    const double boost = std::clamp(std::pow(1e-3 / lambda, 0.25), 1.0, 5.0);
    return std::max(std::min({10 * boost * std::sqrt(n), n, fits}), 0.0);
  }
  // Below 200 samples, finding out takes as long as the dense solve.
  if (n < 200 || request.extends || !traits.smooth || is_careful(stage_) ||
      stage_ == Stage::kRefined)
    return 0;
  double rank = 0;
  // The factor takes no more memory than the band would, and must save a fifth to be worth a try.
  // Where an iteration may follow, a far smaller factor would do for that.
  const bool iterates = takes_shortcut(route, request, n);
  for (double next = 24; next < std::min({fits, n, 1.5 * n * n / samples}); next *= 1.1) {
    const Costs costs{data_, workloads_[low_rank_workload(request, next)], n_lambdas};
    if (costs.low_rank(next) > (iterates ? 0.3 : 0.8) * route.cost) break;
    rank = next;
  }
  return rank;
}

bool Plan::takes_shortcut(const Route& route, const Request& request, Index n) const {
  const Workload& work = workloads_[route.workload];
  return route.method == Method::kCholesky && stage_ == Stage::kQuick && !request.extends &&
         !work.group && work.sizes.size() == 1 && worth_a_shortcut(data_.traits(), n);
}

bool Plan::worth_tabulating(const Route& route, double assemblies) const {
  // With up to 16 features a distance is as quick to compute as to look up, and with many points
  // it is small beside the factorisation.
  const double all = data_.traits().trainable, n = workloads_[route.workload].sizes.back();
  return route.has_matrix() && data_.traits().shared_cost > std::max(32.0, n / 25) &&
         assemblies * n * n > 1.5 * all * all && number() * all * all + route.bytes <= memory_;
}

double Plan::storing_bytes(Index n_sigmas) const {
  return number() * data_.traits().stored * n_sigmas + 8 * data_.traits().storing;
}

double Plan::storing_cost() const {
  return data_.traits().stored * data_.traits().entry_cost *
         (is_extended(stage_) ? kExtendedCost : 1);
}

Index Plan::storable(const Route& route) const {
  if (!data_.traits().stored || route.method == Method::kLowRank) return 0;
  // An iteration gains the most from a stored matrix, but its preconditioner takes most of the
  // room.
  const double left = route.has_matrix() ? memory_ - route.bytes : memory_ / 5;
  return std::clamp((left - storing_bytes(0)) / (number() * data_.traits().stored), 0.0, 1e9);
}

bool Plan::worth_refining() const {
  // Three rounds, each with half the matrix in double-double, against what the factor saves.
  const double n = workloads_[0].sizes.back() * data_.traits().width;
  return 3 * kExtendedCost * (data_.traits().entry_cost / 2 + 2 * sides()) <
         (kExtendedCost - 1) * n / 3;
}

template <class T>
std::optional<PivotedCholesky<T>> Plan::pivot(const Route& route, const Request& request,
                                              const Gram<T>& gram, const Selection& trainable,
                                              const Selection& all) const {
  const Workload& work = workloads_[route.workload];
  const double lambda = request.lambdas[0] / data_.largest_weight();
  const auto build = [&](const Selection& samples, Aim aim) {
    return PivotedCholesky<T>(data_, gram, samples, request.sigma, lambda, route.trial_rank, aim);
  };
  const auto refuse = [&](const std::string& what, const char* remedy) {
    throw TooLarge(what, route.bytes, memory_, remedy);
  };
  if (rank_) {
    if (route.bytes > memory_) refuse("rank=" + std::to_string(route.trial_rank), "Lower it");
    return build(all, Aim::kApproximate);
  }
  // Test points take part, or the factor would not hold outside the training range. Where they are
  // many, the training points alone tell a failure sooner.
  if (route.trial_rank >= kLeastRank &&
      (all.rows() <= 2 * trainable.rows() || build(trainable, Aim::kExact).converged())) {
    if (auto exact = build(all, Aim::kExact); exact.converged()) return exact;
  }
  if (route.has_matrix()) return {};
  const std::string points = std::to_string(work.sizes.back()) + " points";
  if (work.group) {
    refuse("leave-one-out on " + points + " at this sigma",
           "Use k-fold cross-validation or a test set");
  }
  if (route.trial_rank < kLeastRank)
    refuse("the kernel matrix of " + points, "Use fewer points, or more memory");
  return build(all, Aim::kApproximate);
}

template <class T>
std::unique_ptr<Factor<T>> Plan::factor(const Route& route, const Request& request,
                                        const Training<T>& training, const Ids& sizes, bool direct,
                                        Index n_sides, const PivotedCholesky<T>* pivoted) const {
  const Index n = sizes.back();
  if (pivoted) {
    return iterative_factor(training, *pivoted, request.sigma, n,
                            training.product(request.sigma, n), kWithoutMatrix<T>);
  }
  if constexpr (!kIsExtended<T>) {
    if (!direct && takes_shortcut(route, request, n)) {
      return quickest_factor(training, request.sigma, n, request.kept);
    }
  }
  if (route.method == Method::kBand) {
    return band_factor(training, request.sigma, n, std::ssize(request.lambdas), n_sides, direct);
  }
  const auto make = [&](const auto& set) {
    if (route.method == Method::kCholesky)
      return cholesky_factor(set, request.sigma, sizes, request.kept);
    return span_factor(set, request.sigma, {n / data_.traits().width, direct, n_sides, memory_});
  };
  if constexpr (kIsExtended<T>) {
    if (route.refined) return refined_factor(training, request.sigma, n, make);
  }
  return make(training);
}

template <class T>
std::vector<Solutions<T>> Plan::solve(const Route& route, const Request& request,
                                      const Prepared<T>& prepared, const Training<T>& training,
                                      Ids sizes, const PivotedCholesky<T>* pivoted) const {
  for (Index& size : sizes) size *= data_.traits().width;
  const auto solve_for = [&](const Ids& counts) {
    return solve_with(*factor(route, request, training, counts, request.groups, sides(), pivoted),
                      prepared, training, request, counts);
  };
  if (route.method == Method::kCholesky && !route.refined && !pivoted) return solve_for(sizes);
  std::vector<Solutions<T>> all;
  for (const Index n : sizes) all.push_back(std::move(solve_for({n})[0]));
  return all;
}

/// The level of rounding grows as the root of the rows, and so does the norm of a probe.
double least_lambda(Index rows, bool extended) {
  return (extended ? kEpsilon<Extended> : kEpsilon<double>)*rows / (10 * kStrainLimit);
}

#define INSTANTIATE(T)                                                                             \
  template std::optional<PivotedCholesky<T>> Plan::pivot(                                          \
      const Route&, const Request&, const Gram<T>&, const Selection&, const Selection&) const;     \
  template std::unique_ptr<Factor<T>> Plan::factor(const Route&, const Request&,                   \
                                                   const Training<T>&, const Ids&, bool, Index,    \
                                                   const PivotedCholesky<T>*) const;               \
  template std::vector<Solutions<T>> Plan::solve(const Route&, const Request&, const Prepared<T>&, \
                                                 const Training<T>&, Ids,                          \
                                                 const PivotedCholesky<T>*) const;
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
