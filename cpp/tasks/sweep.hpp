// A sweep: the held-out error of many sigma and lambda. The caller splits it into tasks, which may
// run anywhere, pools their scores, and climbs the ladder until every cell is settled.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "tasks/ladder.hpp"
#include "tasks/scoring.hpp"

namespace krr {

struct Fold {
  Ids training, held_out;  ///< samples
};

/// What is held out, and how it is scored.
struct Validation {
  std::vector<Fold> folds;
  /// Ascending: train on this many of each fold's first samples. Empty for all of them.
  Ids sizes;
  /// If not empty, there is one fold, and each run of its training samples is left out in turn.
  /// These are where the runs start, and where the last one ends.
  Ids groups;
  Loss loss;
};

/// One sigma of a task, and what became of it.
struct Line {
  double sigma;
  std::vector<double> lambdas;  ///< ascending
  /// To keep what the last size gives for the held-out rows of the task's folds, in order. For each
  /// lambda it has a column of prediction less label for each output, and then one of their
  /// variances, which only blocks of the inverse give. What is not known is left as it is.
  View<double> kept = {};

  Method method = {};
  std::vector<Score> scores = {};  ///< [size][lambda]
  std::string refusal = {};        ///< what it needed, if the status is kTooLarge
};

struct Task {
  Stage stage;
  Index first_fold, folds;
  /// The sigma of the tasks that will follow here. Their matrices may be stored in the same pass.
  std::vector<double> ahead = {};
};

/// Holds what the tasks of one sweep share. Several threads may use it at once.
class Sweep {
 public:
  /// What `data` refers to must outlive this. `rank` is as for Plan.
  Sweep(Data data, Validation validation, Index rank);

  const Data& data() const { return data_; }
  const Validation& validation() const { return validation_; }
  Index sizes() const { return std::max<Index>(std::ssize(validation_.sizes), 1); }
  /// The scored rows that the task's folds hold out.
  Index held_out_rows(const Task& task) const;

  Plan plan(const Task& task, double memory) const;
  /// The route of a line.
  static Route route(const Plan& plan, const Line& line);

  /// A line's result depends neither on the other lines nor on the number of threads. One that
  /// does not fit into memory gets kTooLarge, and leaves the others alone.
  void run(const Task& task, double memory, std::vector<Line>& lines);

  /// Of the matrices that earlier tasks have stored. A task may count them as its own memory.
  double stored_bytes() const { return stored_bytes_; }

  double floor() const { return floor_; }
  /// For a score that is pooled over all folds.
  Verdict judge(const Score& score) const;
  Ladder ladder(Index sigmas, Index lambdas, bool extend, bool foreign) const;

 private:
  template <class T>
  std::shared_ptr<const Prepared<T>> prepared(bool tabulated);
  /// With the matrices of the first `needed` sigma stored, and at most `room` in all.
  template <class T>
  std::shared_ptr<const Prepared<T>> with_stored(std::span<const double> sigmas, Index needed,
                                                 Index room);
  template <class T>
  void run_in(const Task& task, const Plan& plan, std::vector<Line>& lines);

  Data data_;
  Validation validation_;
  Index rank_;
  double floor_, total_weight_ = 0;
  std::atomic<double> stored_bytes_ = 0;
  std::mutex mutex_;
  /// What the last task prepared. Keeping one precision at a time bounds the memory.
  std::shared_ptr<const void> cached_;
  bool cached_is_extended_ = false, cached_is_tabulated_ = false;
};

}  // namespace krr
