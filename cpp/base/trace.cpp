#include "base/trace.hpp"

#include <chrono>
#include <ctime>
#include <deque>

#include "base/errors.hpp"

namespace krr {
namespace {

/// Windows counts a thread's time in ticks of 16 ms, so there the wall clock serves.
double thread_seconds() {
#if defined(_WIN32)
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
#else
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
#endif
}

struct Recorder;
thread_local Recorder* recorder = nullptr;

struct Recorder {
  Recorder() { recorder = this; }
  ~Recorder() { recorder = nullptr; }

  std::deque<TraceEvent> events;  ///< It grows without copying, which would be timed.
  double last = thread_seconds();
};

}  // namespace

std::vector<TraceEvent> record_trace(const std::function<void()>& work) {
  ensure(!tracing(), "one recording at a time");
  Recorder own;
  work();
  trace(TraceEvent::kCallEnds);
  return {own.events.begin(), own.events.end()};
}

bool tracing() { return recorder != nullptr; }

void trace(Index kind) {
  if (!recorder) return;
  const double now = thread_seconds();
  recorder->events.push_back({kind, now - recorder->last});
  recorder->last = now;
}

}  // namespace krr
