#include "tasks/sweep.hpp"

#include <cmath>

#include "solve/span_factor.hpp"
#include "tasks/runner.hpp"

namespace krr {
namespace {

/// Blocks of the inverse beat refits from about eight groups on. Refits are still the way on where
/// no matrix fits, but with more groups than this they would take weeks.
constexpr Index kMostRefits = 100;

/// A search comes back to its sigma for more lambda, so this many stored matrices outlive a task.
constexpr Index kKeptMatrices = 12;

const Ids& scored_samples(const Validation& validation, const Fold& fold) {
  return validation.groups.empty() ? fold.held_out : fold.training;
}

}  // namespace

Sweep::Sweep(Data data, Validation validation, Index rank)
    : data_(data), validation_(std::move(validation)), rank_(rank), floor_(promise_floor(data_)) {
  for (const Fold& fold : validation_.folds) {
    for (const Index id : scored_samples(validation_, fold)) {
      for (Index k = 0; k < data_.traits().scored; ++k) {
        total_weight_ += data_.outputs() * data_.weight(data_.traits().first_row(id) + k);
      }
    }
  }
}

Index Sweep::held_out_rows(const Task& task) const {
  Index samples = 0;
  for (const Fold& fold : std::span(validation_.folds).subspan(task.first_fold, task.folds)) {
    samples += std::ssize(scored_samples(validation_, fold));
  }
  return samples * data_.traits().scored;
}

Plan Sweep::plan(const Task& task, double memory) const {
  const auto folds = std::span(validation_.folds).subspan(task.first_fold, task.folds);
  const Fold& largest =
      *std::ranges::max_element(folds, {}, [](const Fold& f) { return f.training.size(); });
  const Index n = std::ssize(largest.training), groups = std::ssize(validation_.groups) - 1;
  std::vector<Workload> ways{{validation_.sizes.empty() ? Ids{n} : validation_.sizes,
                              1.0 * task.folds, 1.0 * largest.held_out.size()}};
  Index smallest = n;
  for (Index g = 0; g < groups; ++g) {
    const Index size = validation_.groups[g + 1] - validation_.groups[g];
    ways[0].group += 1.0 * size * size;
    smallest = std::min(smallest, size);
  }
  ways[0].group /= n;
  // The span method can refit far more cheaply than it can invert, however many groups there are.
  if (groups > 0 && (has_span(data_.observations) || (groups < n && groups <= kMostRefits))) {
    ways.push_back({{n - smallest}, 1.0 * groups, 1.0 * n / groups});
  }
  return {data_, task.stage, std::move(ways), rank_, memory};
}

Route Sweep::route(const Plan& plan, const Line& line) {
  return plan.route({line.sigma, line.lambdas, Probing::kIfNeeded});
}

template <class T>
std::shared_ptr<const Prepared<T>> Sweep::prepared(bool tabulated) {
  const std::lock_guard lock(mutex_);
  if (cached_ && cached_is_extended_ == kIsExtended<T> && (cached_is_tabulated_ || !tabulated)) {
    return std::static_pointer_cast<const Prepared<T>>(cached_);
  }
  cached_.reset();
  stored_bytes_ = 0;
  const auto made = std::make_shared<Prepared<T>>(data_);
  if (tabulated) made->gram->tabulate();
  cached_ = made;
  cached_is_extended_ = kIsExtended<T>;
  cached_is_tabulated_ = tabulated;
  return made;
}

template <class T>
std::shared_ptr<const Prepared<T>> Sweep::with_stored(std::span<const double> sigmas, Index needed,
                                                      Index room) {
  const auto made = std::make_shared<Prepared<T>>(data_);
  const auto exchange = [&](std::shared_ptr<const Prepared<T>> next) {
    const std::lock_guard lock(mutex_);
    if (!next && cached_ && cached_is_extended_ == kIsExtended<T>) {
      made->gram->adopt(*std::static_pointer_cast<const Prepared<T>>(cached_)->gram);
    }
    cached_ = next;
    stored_bytes_ = next ? next->gram->table_bytes() : 0;
    cached_is_extended_ = kIsExtended<T>;
  };
  // The lock is not held meanwhile, so that the tasks of several threads store side by side.
  exchange(nullptr);
  const Index count = std::min(std::ssize(sigmas), room);
  made->gram->store(sigmas.first(count), needed, std::clamp(kKeptMatrices, count, room));
  exchange(made);
  return made;
}

template <class T>
void Sweep::run_in(const Task& task, const Plan& plan, std::vector<Line>& lines) {
  std::vector<Job> jobs;
  double assemblies = 0;
  for (Line& line : lines) {
    const Route& way = jobs.emplace_back(Job{&line, route(plan, line)}).route;
    line.scores.assign(sizes() * line.lambdas.size(), {});
    assemblies +=
        plan.workload(way.workload).folds * (way.method == Method::kBand ? 1 : line.lambdas.size());
  }
  Index room = PTRDIFF_MAX;
  for (const Job& job : jobs) room = std::min(room, plan.storable(job.route));
  if (room) {
    std::vector<double> sigmas;
    for (const Line& line : lines) sigmas.push_back(line.sigma);
    sigmas.insert(sigmas.end(), task.ahead.begin(), task.ahead.end());
    for (Index first = 0; first < std::ssize(jobs); first += room) {
      const auto begin = jobs.begin() + first;
      std::vector<Job> some(begin, begin + std::min(room, jobs.end() - begin));
      const auto stored = with_stored<T>(std::span(sigmas).subspan(first), std::ssize(some), room);
      run_jobs(*stored, validation_, task, plan, rank_ > 0, some);
    }
    return;
  }
  const auto shared = prepared<T>(plan.worth_tabulating(jobs[0].route, assemblies));
  run_jobs(*shared, validation_, task, plan, rank_ > 0, jobs);
}

void Sweep::run(const Task& task, double memory, std::vector<Line>& lines) {
  const Plan chosen = plan(task, memory);
  const auto run_all = [&](std::vector<Line>& some) {
    is_extended(task.stage) ? run_in<Extended>(task, chosen, some)
                            : run_in<double>(task, chosen, some);
  };
  const Index most = chosen.most_lambdas(), columns = data_.outputs() + 1;
  if (std::ranges::all_of(lines,
                          [=](const Line& line) { return std::ssize(line.lambdas) <= most; })) {
    return run_all(lines);
  }
  for (Line& line : lines) {
    const Index count = std::ssize(line.lambdas);
    line.scores.resize(sizes() * count);
    for (Index first = 0; first < count; first += most) {
      const Index length = std::min(most, count - first);
      const auto begin = line.lambdas.begin() + first;
      std::vector<Line> part{{line.sigma, {begin, begin + length}}};
      if (line.kept.data) part[0].kept = line.kept.col_range(first * columns, length * columns);
      run_all(part);
      for (Index size = 0; size < sizes(); ++size) {
        std::copy_n(&part[0].scores[size * length], length, &line.scores[size * count + first]);
      }
      if (first == 0) line.method = part[0].method;
      if (line.refusal.empty()) line.refusal = part[0].refusal;
    }
  }
}

Verdict Sweep::judge(const Score& score) const {
  const auto in_units = [&](double pooled) {
    if (validation_.loss == Loss::kLargest) return pooled;
    const double mean = pooled / total_weight_;
    return validation_.loss == Loss::kSquared ? std::sqrt(mean) : mean;
  };
  return krr::judge(score.status, score.strain, in_units(score.loss), in_units(score.noise),
                    floor_);
}

Ladder Sweep::ladder(Index sigmas, Index lambdas, bool extend, bool foreign) const {
  const Traits& traits = data_.traits();
  // Several lambda would share one reduction in double-double.
  const bool refines = lambdas == 1 && validation_.groups.empty() && traits.definite &&
                       plan({Stage::kRefined, 0, 1}, INFINITY).worth_refining();
  return {sizes(),
          sigmas,
          lambdas,
          {traits.trainable * traits.width, extend, rank_ > 0, foreign, false,
           refines ? kRefinable : 0}};
}

}  // namespace krr
