#include "tasks/runner.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "solve/features.hpp"

namespace krr {
namespace {

/// Memory that is not worth saving.
constexpr double kSmallBytes = 32 << 20;

/// How many jobs of `bytes` each go into `room`. One always runs.
Index fitting(double bytes, double room) { return std::clamp(room / (bytes + 1), 1.0, 1e9); }

/// Gives the reason if `work` did not fit into memory.
template <class Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const TooLarge& error) {
    return error.what();
  } catch (const std::bad_alloc&) {
    return "the system refused memory that it had reported as available";
  }
  return {};
}

void refuse(Line& line, const std::string& reason) {
  if (reason.empty()) return;
  line.refusal = reason;
  std::ranges::fill(line.scores, Score{NAN, NAN, 0, Status::kTooLarge});
}

template <class T>
class Runner {
 public:
  Runner(const Prepared<T>& prepared, const Validation& validation, const Task& task,
         const Plan& plan, bool approximate)
      : prepared_(prepared),
        data_(prepared.data),
        validation_(validation),
        task_(task),
        plan_(plan),
        approximate_(approximate),
        scorer_(prepared, validation.loss) {}

  void run(std::vector<Job>& jobs) const {
    const Traits& traits = data_.traits();
    std::vector<Job*> trials;
    double bytes = 0;
    for (Job& job : jobs) {
      job.line->method = job.route.method;
      if (job.route.has_matrix() && job.route.trial_rank == 0) continue;
      trials.push_back(&job);
      bytes = std::max<double>(bytes, sizeof(T) * traits.samples * job.route.trial_rank);
    }
    if (const Index count = std::ssize(trials)) {
      const auto trainable = data_.observations.select(id_range(0, traits.trainable), Rows::kAll);
      const auto all = data_.observations.select(id_range(0, traits.samples), Rows::kAll);
      // The normal matrices and the vectors come on top of a factor.
      parallel_for(count, fitting(4 * bytes, plan_.memory()), [&](Index k) {
        refuse(*trials[k]->line,
               refusal_of([&] { run_matrix_free(*trials[k], *trainable, *all); }));
      });
    }
    for (const Index workload : {0, 1}) {
      std::vector<Job*> dense;
      for (Job& job : jobs) {
        const bool open = job.route.has_matrix() && job.line->refusal.empty();
        if (open && job.route.workload == workload) dense.push_back(&job);
      }
      if (!dense.empty()) run_dense(workload, dense);
    }
  }

 private:
  /// A fold, and where its held-out rows start among those of the task.
  struct Part {
    Fold fold;
    Index first_row;
  };

  Index count_folds(Index workload) const { return plan_.workload(workload).folds; }

  /// The folds of refits are made one at a time, since together they are quadratic in size.
  Part part(Index workload, Index k) const {
    const Index scored = data_.traits().scored;
    if (workload == 0) {
      Index start = 0;
      for (Index f = 0; f < k; ++f)
        start += validation_.folds[task_.first_fold + f].held_out.size();
      return {validation_.folds[task_.first_fold + k], start * scored};
    }
    const Index start = validation_.groups[k], end = validation_.groups[k + 1];
    Ids training = validation_.folds[0].training;
    Ids held_out(training.begin() + start, training.begin() + end);
    training.erase(training.begin() + start, training.begin() + end);
    return {{std::move(training), std::move(held_out)}, start * scored};
  }

  Ids sizes_of(const Fold& fold) const {
    return validation_.sizes.empty() ? Ids{std::ssize(fold.training)} : validation_.sizes;
  }

  Request request(const Job& job) const {
    const bool blocks = plan_.workload(job.route.workload).group > 0;
    // An iteration goes from the largest lambda down, so it has no smaller one's probes to share.
    const bool always = is_careful(task_.stage) || job.route.method == Method::kIterative;
    return {job.line->sigma, job.line->lambdas, always ? Probing::kAlways : Probing::kIfNeeded,
            blocks ? &validation_.groups : nullptr, job.line->kept.data != nullptr};
  }

  /// One for each size. Their scores go to `scores`.
  std::vector<Candidate<T>> candidates(const Line& line, const Part& part,
                                       const std::vector<Solutions<T>>& solutions,
                                       std::vector<Score>& scores) const {
    scores.resize(line.scores.size());
    std::vector<Candidate<T>> all;
    for (const auto& one : solutions) {
      all.push_back({line.sigma, &one, &scores[all.size() * line.lambdas.size()], {}});
    }
    if (line.kept.data && !all.empty())
      all.back().kept = line.kept.row_range(part.first_row, line.kept.rows);
    return all;
  }

  void add_scores(Line& line, const std::vector<Score>& scores) const {
    for (std::size_t c = 0; c < scores.size(); ++c) line.scores[c].add(scores[c], validation_.loss);
  }

  /// One factor of all the samples serves every fold, size and lambda.
  void run_matrix_free(Job& job, const Selection& trainable, const Selection& all) const {
    Line& line = *job.line;
    const auto pivoted = plan_.pivot(job.route, request(job), *prepared_.gram, trainable, all);
    if (!pivoted) return;
    const bool low_rank = approximate_ || pivoted->converged();
    if (low_rank) {
      line.method = job.route.method = Method::kLowRank;
      job.route.workload = plan_.low_rank_workload(request(job), pivoted->rank());
    }
    const Request wanted = request(job);
    for (Index k = 0; k < count_folds(job.route.workload); ++k) {
      const Part one = part(job.route.workload, k);
      const Training<T> training(data_, *prepared_.gram, one.fold.training);
      std::vector<Solutions<T>> solutions;
      if (!low_rank)
        solutions =
            plan_.solve(job.route, wanted, prepared_, training, sizes_of(one.fold), &*pivoted);
      for (const Index n : low_rank ? sizes_of(one.fold) : Ids{}) {
        solutions.push_back(
            solve_in_features(*pivoted, prepared_, training, wanted, n, approximate_));
      }
      std::vector<Score> scores;
      for (const Candidate<T>& candidate : candidates(line, one, solutions, scores)) {
        if (wanted.groups) {
          scorer_.by_residuals(candidate, one.fold.training);
        } else if (low_rank) {
          scorer_.by_features(candidate, pivoted->features(true), one.fold.held_out);
        } else {
          scorer_.by_kernel({candidate}, *training.samples, one.fold.held_out);
        }
      }
      add_scores(line, scores);
    }
  }

  /// How many factorisations may run at once. The threads that are left over help inside them.
  Index side_by_side(std::span<Job*> jobs) const {
    double bytes = 0;
    for (const Job* job : jobs) bytes = std::max(bytes, job->route.bytes);
    // A quarter more, for panels and for the results that wait.
    const double room = plan_.memory() - prepared_.gram->table_bytes();
    return std::min<Index>(fitting(1.25 * bytes, room), team_size());
  }

  void run_dense(Index workload, std::span<Job*> jobs) const {
    // The coefficients of a batch wait together for the held-out samples to stream past. They may
    // take an eighth of a kernel matrix.
    std::size_t cells = 0;
    for (const Job* job : jobs) cells = std::max(cells, job->line->scores.size());
    const double samples = plan_.workload(workload).sizes.back();
    const double each =
        sizeof(T) * samples * data_.traits().width * cells * (data_.outputs() + 1 + kProbes);
    const Index batch =
        std::max<Index>(std::max(2 * kSmallBytes, samples * samples) / each, side_by_side(jobs));
    const Index n_jobs = std::min(batch, std::ssize(jobs)), folds = count_folds(workload);
    const Index n_folds = std::min(ceil_div(batch, n_jobs), ceil_div(4 * team_size(), n_jobs));
    for (Index f = 0; f < folds; f += n_folds) {
      std::vector<Part> parts;
      for (Index k = f; k < std::min(f + n_folds, folds); ++k) parts.push_back(part(workload, k));
      for (Index s = 0; s < std::ssize(jobs); s += n_jobs) {
        run_batch(parts, jobs.subspan(s, std::min(n_jobs, std::ssize(jobs) - s)));
      }
    }
  }

  void run_batch(const std::vector<Part>& parts, std::span<Job*> jobs) const {
    const Index width = std::ssize(jobs), folds = std::ssize(parts), count = folds * width;
    std::vector<std::optional<Training<T>>> trainings(folds);
    parallel_for(folds, [&](Index f) {
      trainings[f].emplace(data_, *prepared_.gram, parts[f].fold.training);
    });

    std::vector<std::vector<Solutions<T>>> solutions(count);
    std::vector<std::string> refusals(count);
    parallel_for(count, side_by_side(jobs), [&](Index k) {
      const Job& job = *jobs[k % width];
      if (!job.line->refusal.empty()) return;
      refusals[k] = refusal_of([&] {
        solutions[k] = plan_.solve(job.route, request(job), prepared_, *trainings[k / width],
                                   sizes_of(parts[k / width].fold));
      });
    });

    std::vector<std::vector<Score>> scores(count);
    const Workload& work = plan_.workload(jobs[0]->route.workload);
    parallel_for(folds, [&](Index f) {
      std::vector<Candidate<T>> all;
      for (Index k = f * width; k < (f + 1) * width; ++k) {
        const auto some = candidates(*jobs[k % width]->line, parts[f], solutions[k], scores[k]);
        all.insert(all.end(), some.begin(), some.end());
      }
      const Fold& fold = parts[f].fold;
      if (!work.group) return scorer_.by_kernel(all, *trainings[f]->samples, fold.held_out);
      parallel_for(std::ssize(all), [&](Index k) { scorer_.by_residuals(all[k], fold.training); });
    });
    for (Index k = 0; k < count; ++k) {
      add_scores(*jobs[k % width]->line, scores[k]);
      refuse(*jobs[k % width]->line, refusals[k]);
    }
    // The first fold tells whether an iteration took the place of the Cholesky factors.
    for (Index k = 0; k < width && parts[0].first_row == 0; ++k) {
      if (jobs[k]->route.method == Method::kCholesky && !solutions[k].empty() &&
          std::ranges::all_of(solutions[k][0].cells, &Cell::iterations)) {
        jobs[k]->line->method = Method::kIterative;
      }
    }
  }

  const Prepared<T>& prepared_;
  const Data& data_;
  const Validation& validation_;
  const Task& task_;
  const Plan& plan_;
  bool approximate_;
  Scorer<T> scorer_;
};

}  // namespace

template <class T>
void run_jobs(const Prepared<T>& prepared, const Validation& validation, const Task& task,
              const Plan& plan, bool approximate, std::vector<Job>& jobs) {
  Runner<T>(prepared, validation, task, plan, approximate).run(jobs);
}

#define INSTANTIATE(T)                                                                          \
  template void run_jobs(const Prepared<T>&, const Validation&, const Task&, const Plan&, bool, \
                         std::vector<Job>&);
INSTANTIATE(double)
INSTANTIATE(Extended)

}  // namespace krr
