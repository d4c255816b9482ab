// Records the parallel loops of a piece of work, so that bench/schedule.py can replay them on more
// cores than the machine has. The work is divided as for the threads that it asks for, but all of
// it runs on the recording thread. An item depends on the start of its loop, and what follows a
// loop on all its items.
#pragma once

#include <functional>
#include <vector>

#include "base/matrix.hpp"

namespace krr {

struct TraceEvent {
  /// A positive kind opens a loop, and is the most items that may run at once. The first starts.
  enum : Index { kNextItem = 0, kLoopEnds = -1, kCallEnds = -2 };
  Index kind;
  double seconds;  ///< of this thread's processor time, since the event before
};

/// The events of the calls that `work` makes on this thread. The last is a kCallEnds.
std::vector<TraceEvent> record_trace(const std::function<void()>& work);

/// Whether this thread is recording.
bool tracing();

/// Notes an event, if it is.
void trace(Index kind);

}  // namespace krr
