// Parallel loops and interruption. Loops nest: a thread without work takes items from any open loop
// of its call. One that waits for its own loop takes only items from inside that loop, so no second
// job piles onto its stack. Still, a thread_local buffer must not be held across a loop.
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

/// This code's fair share of the call's threads, which the items of a loop divide among them. It
/// does not depend on timing. It says how finely to divide work, and must not change a result.
int team_size();

/// Whether the call that this thread works for has asked for the BLAS.
bool team_wants_blas();

/// Throws Interrupted if the caller has asked to stop. Every item of a parallel loop starts so.
void check_interrupt();

/// Calls body(0) ... body(count - 1), starting them in that order, and rethrows an exception from
/// any.
void parallel_for(Index count, const std::function<void(Index)>& body);

/// The same with at most `at_once` items under way. The other threads help with their inner loops.
void parallel_for(Index count, Index at_once, const std::function<void(Index)>& body);

/// Runs `ahead`, which has little parallelism, beside `bulk`, which keeps the whole team_size().
void look_ahead(const std::function<void()>& ahead, const std::function<void()>& bulk);

/// Calls body(start, count) on consecutive pieces of [0, n). The pieces do not depend on the
/// number of threads, so neither do sums over them.
template <class Body>
void parallel_chunks(Index n, Index chunk, Body body) {
  parallel_for(ceil_div(n, chunk),
               [&](Index k) { body(k * chunk, std::min(chunk, n - k * chunk)); });
}

}  // namespace krr
