// Threads and interruption. Each calling thread owns its workers, so concurrent callers share
// nothing, and a forked child starts new ones.
#pragma once

#include <functional>

#include "base/matrix.hpp"

namespace krr {

/// Thrown out of the numerics once the caller's `should_stop` has returned true.
struct Interrupted {};

/// What one call from outside may use.
struct Team {
  int threads;
  bool blas = false;  ///< whether float64 products go through the BLAS, in every build
};

/// Runs `work` with the team for its parallel loops, and with subnormal results flushed to zero.
/// `should_stop` is polled on the calling thread a few times a second.
void run_with_team(Team team, bool (*should_stop)(), const std::function<void()>& work);

/// How many threads a parallel loop started here would use: 1 inside another one.
int team_size();

/// Whether the call that this thread works for has asked for the BLAS.
bool team_wants_blas();

/// Throws Interrupted if the caller has asked to stop. Every item of a parallel loop starts so.
void check_interrupt();

/// Calls body(0) ... body(count - 1), starting them in that order, and rethrows an exception from
/// any. A loop of one item leaves the team free for the loops inside it.
void parallel_for(Index count, const std::function<void(Index)>& body);

/// Calls body(start, count) on consecutive pieces of [0, n). The pieces do not depend on the
/// number of threads, so neither do sums over them.
template <class Body>
void parallel_chunks(Index n, Index chunk, Body body) {
  parallel_for(ceil_div(n, chunk),
               [&](Index k) { body(k * chunk, std::min(chunk, n - k * chunk)); });
}

}  // namespace krr
