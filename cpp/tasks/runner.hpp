// Carries out the lines of one task along their routes: it decides what runs side by side and what
// waits to be scored together. Neither changes a result.
#pragma once

#include "tasks/sweep.hpp"

namespace krr {

struct Job {
  Line* line;  ///< with a zero Score for each cell
  Route route;
};

/// The plan's first workload is the validation as it is given. A second one refits for each group.
template <class T>
void run_jobs(const Prepared<T>& prepared, const Validation& validation, const Task& task,
              const Plan& plan, bool approximate, std::vector<Job>& jobs);

}  // namespace krr
