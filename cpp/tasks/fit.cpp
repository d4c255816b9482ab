#include "tasks/fit.hpp"

#include "base/lanes.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/streams.hpp"
#include "solve/features.hpp"

namespace krr {
namespace {

/// Stands for 1 + W. Among the training points W is a few, and beyond them the model's error grows
/// at least as fast as W does.
constexpr double kTypicalAmplification = 10;

/// How far below its leave-one-out residuals a float64 model's errors may lie, with the promise
/// kept. They come near that only beside a training point. Asking for more would send Laplacian
/// kernels, whose training residuals are next to nothing, to double-double for no use.
constexpr double kBelowResiduals = 100;

/// Leaving out row i gives the residual beta_i / H_ii. A typical H_ii is the strain over the level
/// and over sqrt(n), and the noise is the level times the size of beta. So the noise over the
/// smallest such residuals is the strain times the unevenness, which must meet the strain's own
/// limit unless the noise is below the floor. The training residual lambda beta_i is smaller still,
/// by the strain over its bound. In the last precision that may be used, there is nothing to gain
/// from asking for all that.
Verdict judge_fit(const Cell& cell, double floor, bool last) {
  Verdict verdict = judge(cell.status, cell.strain, 1, 0, floor);
  if (last || !verdict.vouched()) return verdict;
  const double closer = std::fmin(std::fmax(cell.strain_bound / cell.strain, 1), kBelowResiduals);
  const double absolute = kSafety * kTypicalAmplification * cell.noise * cell.unit / floor;
  verdict.excess = std::fmin(verdict.excess * cell.unevenness * closer, absolute);
  return verdict;
}

template <class T>
void set_intercepts(Fit& fit, const Prepared<T>& prepared, View<T> fitted) {
  fit.intercepts = copy_as<Extended>(prepared.offsets.t());
  add_multiple<Extended>(1.0, copy_as<Extended>(fitted), fit.intercepts);
}

/// For coefficients of all the training rows.
template <class T>
void take_dual(Fit& fit, const Prepared<T>& prepared, const Training<T>& training,
               const Solutions<T>& solutions) {
  const Index outputs = prepared.data.outputs(), width = training.samples->width;
  const View<T> alpha = solutions.coefficients().row_range(0, outputs);
  fit.centres = training.samples->ids;
  fit.coefficients = copy_as<Extended>(alpha);
  for (Index k = 0; k < width; ++k) {
    const Extended unit = prepared.data.observations.unit(k);
    for (Index j = k; unit.hi != 1 && j < alpha.cols; j += width) {
      scale(Extended(1.0) / unit, fit.coefficients.col_range(j, 1));
    }
  }
  set_intercepts(fit, prepared, solutions.intercepts().row_range(0, outputs));
  const Matrix<T> energies = row_dots<T>(alpha, copy_as<T>(prepared.labels.t()));
  for (Index o = 0; o < outputs; ++o) fit.energies.push_back(std::max(high(energies(o)), 0.0));
  fit.log_det = training.log_determinant(solutions.cells[0].log_det);
}

/// Turns the coefficients w of the factor's features into those of the kernel at its pivots. The
/// features of a point z are k(z, pivots) L^-T, where L is the pivots' rows of the factor.
template <class T>
Matrix<Extended> at_pivots(const PivotedCholesky<T>& pivoted, View<T> w) {
  const Matrix<T> corner(pivoted.rank(), pivoted.rank());
  gather_rows<T>(pivoted.features(false), pivoted.pivots().data(), corner);
  solve_backward<T>(corner, w);
  return copy_as<Extended>(w);
}

template <class T>
void take_features(Fit& fit, const Prepared<T>& prepared, const PivotedCholesky<T>& pivoted,
                   const Solutions<T>& solutions) {
  const View<T> all = solutions.coefficients().row_range(0, prepared.data.outputs());
  fit.centres = pivoted.pivots();
  fit.coefficients = at_pivots(pivoted, all.col_range(prepared.data.free(), pivoted.rank()));
  set_intercepts(fit, prepared, all.col_range(0, prepared.data.free()));
  fit.energies.assign(all.rows, NAN);
  fit.log_det = NAN;
}

/// The coefficients of the features are F^T alpha.
template <class T>
void take_skeleton(Fit& fit, const PivotedCholesky<T>& pivoted, View<T> alpha, double lambda) {
  const Matrix<T> w = overlaps<T>(pivoted.features(false), copy_as<T>(alpha.t()));
  fit.pivots = pivoted.pivots();
  fit.pivot_coefficients = at_pivots<T>(pivoted, copy_as<T>(w.t()));
  fit.pivot_tolerance = PivotedCholesky<T>::tolerance(lambda);
}

template <class T>
Verdict attempt(Fit& fit, const Data& data, const FitOptions& options, const Plan& plan) {
  const Index n = data.traits().trainable;
  const Prepared<T> prepared(data);
  const Training<T> training(data, *prepared.gram, id_range(0, n));
  const Request request{options.sigma, {&options.lambda, 1}, Probing::kStrainOnly, nullptr, false,
                        &fit.kept,     options.extends};
  const Route route = plan.route(request);
  const bool grows = !route.refined && fit.kept.in<T>().lower;  // It needs only the new rows.
  if (plan.storable(route) && !grows) prepared.gram->store({&options.sigma, 1}, 1, 1);
  const auto pivoted =
      plan.pivot(route, request, *prepared.gram, *training.samples, *training.samples);
  const Solutions<T> solutions =
      options.rank ? solve_in_features(*pivoted, prepared, training, request, n, true)
                   : std::move(plan.solve(route, request, prepared, training, {n},
                                          pivoted ? &*pivoted : nullptr)[0]);
  const Cell& cell = solutions.cells[0];
  fit.method = pivoted && pivoted->converged() ? Method::kLowRank : route.method;
  fit.iterations = cell.iterations;
  const bool last = options.rank || !options.extend || (kIsExtended<T> && !route.refined);
  const Verdict verdict = judge_fit(cell, promise_floor(data), last);
  if (!verdict.vouched()) return verdict;
  options.rank ? take_features(fit, prepared, *pivoted, solutions)
               : take_dual(fit, prepared, training, solutions);
  // Checking a query against r pivots takes r^2 operations, and a kernel value about fifty.
  if (!options.rank && fit.method == Method::kLowRank &&
      pivoted->rank() * pivoted->rank() < 25 * n) {
    take_skeleton(fit, *pivoted, solutions.coefficients().row_range(0, data.outputs()),
                  options.lambda / data.largest_weight());
  }
  return verdict;
}

}  // namespace

Plan plan_fit(const Data& data, Stage stage, Index rank, double memory) {
  return {data, stage, {{{data.traits().trainable}}}, rank, memory};
}

bool worth_threads(const Data& data) {
  const double rows = data.traits().rows();
  return rows * rows * (rows / 3 + data.traits().entry_cost + 2 * data.outputs()) >= 2e6;
}

Fit fit(const Data& data, const FitOptions& options, double memory) {
  // A model keeps no precomputed matrix, so its determinant must come from the fit, and a refined
  // one is right only to the float64 strain.
  const double refinable = data.traits().definite ? kRefinable : kStrainLimit;
  const bool refines =
      options.extends || plan_fit(data, Stage::kRefined, 0, memory).worth_refining();
  Ladder ladder(1, 1, 1,
                {data.traits().rows(), options.extend, options.rank > 0, false, true,
                 refines ? refinable : 0});
  Fit result{.kept = options.kept};
  while (const auto stage = ladder.advance()) {
    // A float64 factor that cannot be refined would only hold on to memory.
    if (*stage > Stage::kRefined) result.kept.in<double>() = {};
    const Plan plan = plan_fit(data, result.stage = *stage, options.rank, memory);
    const Verdict verdict = is_extended(*stage) ? attempt<Extended>(result, data, options, plan)
                                                : attempt<double>(result, data, options, plan);
    ladder.record(0, 0, 0, verdict, result.method);
  }
  const Verdict& verdict = ladder.cell(0, 0, 0);
  result.status = verdict.vouched() ? Status::kSolved : std::max(verdict.status, Status::kStrained);
  // Users know these two by what they did.
  if (result.method == Method::kSpan || result.method == Method::kCholesky) {
    result.method = result.iterations ? Method::kIterative : Method::kCholesky;
  }
  return result;
}

Index exact_rank(const Data& data, double sigma, double lambda, Index most) {
  const Traits& traits = data.traits();
  if (!traits.definite || traits.width > 1) return 0;
  const auto all = data.observations.select(id_range(0, traits.trainable), Rows::kAll);
  const auto rank_in = [&]<class T>(T) {
    const auto gram = data.observations.gram<T>();
    const PivotedCholesky<T> pivoted(data, *gram, *all, sigma, lambda / data.largest_weight(), most,
                                     Aim::kExact);
    return pivoted.converged() ? pivoted.rank() : 0;
  };
  // Double-double needs a higher rank still.
  const Index rank = rank_in(0.0);
  return rank && lambda < 100 * least_lambda(all->rows(), false) ? rank_in(Extended{}) : rank;
}

bool float64_suffices(double strain, double bound, View<double> coefficients, bool extend) {
  Cell cell;
  cell.set_strain(strain);
  cell.noise = INFINITY;
  cell.strain_bound = bound;
  const std::vector<double> ones(coefficients.cols, 1.0);
  const Matrix<double> squares = row_dots(coefficients, coefficients);
  for (Index o = 0; o < coefficients.rows; ++o) {
    cell.unevenness = std::max(cell.unevenness, unevenness(coefficients.row_range(o, 1), ones, 1, 1,
                                                           std::sqrt(squares(o))));
  }
  return judge_fit(cell, 1, !extend).vouched();
}

}  // namespace krr
