#include "base/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#if defined(__SSE2__)
#include <immintrin.h>
#endif
#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace krr {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Factors of narrow kernels decay into subnormals, which many processors handle 100 times slower.
class FlushSubnormals {
#if defined(__SSE2__)
 public:
  explicit FlushSubnormals(bool on) {
    _MM_SET_FLUSH_ZERO_MODE(on ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
  }
  ~FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(before_); }

 private:
  unsigned before_ = _MM_GET_FLUSH_ZERO_MODE();
#else
 public:
  explicit FlushSubnormals(bool) {}
  ~FlushSubnormals() {}
#endif
};

/// One call from outside.
struct Call : Team {
  bool (*should_stop)();
  std::thread::id caller = std::this_thread::get_id();
  Clock::time_point next_poll = Clock::now() + 50ms;
  std::atomic<bool> stopped = false;

  void poll() {
    if (stopped || std::this_thread::get_id() != caller || Clock::now() < next_poll) return;
    const FlushSubnormals callers_arithmetic(false);
    stopped = should_stop();
    next_poll = Clock::now() + 50ms;
  }
};

thread_local Call* current_call = nullptr;
thread_local bool in_loop = false;

template <class T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

struct Loop {
  Call& call;
  Index count;
  const std::function<void(Index)>& body;
  std::atomic<Index> next = 0;
  std::atomic_flag failed = {};
  std::exception_ptr error = nullptr;

  void take_items() {
    const Override call_scope(current_call, &call);
    const Override loop_scope(in_loop, true);
    const FlushSubnormals flush(true);
    try {
      for (Index item; (item = next++) < count;) {
        check_interrupt();
        body(item);
      }
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) error = std::current_exception();
    }
  }
};

/// Loops follow each other within microseconds, and waking a sleeper takes far longer.
template <class Ready>
bool spin_until(Ready ready) {
  const auto deadline = Clock::now() + 300us;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
#if defined(__SSE2__)
      _mm_pause();
#endif
    }
    std::this_thread::yield();
  } while (Clock::now() < deadline);
  return false;
}

class Workers {
 public:
  /// Ends the threads, when the thread that owns them ends.
  struct Dismiss {
    void operator()(Workers* team) const {
      team->quit_ = true;
      team->announce();
#if defined(_WIN32)
      // This runs under the loader lock, which a thread needs in order to end: a join would hang.
      // The team stays allocated for the threads that have yet to wake.
      for (auto& thread : team->threads_) thread.detach();
#else
      for (auto& thread : team->threads_) thread.join();
      delete team;
#endif
    }
  };

  void run(Loop& loop) {
    const int helpers = static_cast<int>(std::min<Index>(loop.call.threads, loop.count)) - 1;
    try {
      while (std::ssize(threads_) < helpers) {
        threads_.emplace_back([this, id = static_cast<int>(threads_.size())] { serve(id); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that exist take all the items.
    }
    wanted_ = helpers;
    loop_ = &loop;
    announce();
    loop.take_items();
    loop_ = nullptr;  // A worker that wakes from here on finds nothing, and is not waited for.
    while (!spin_until([&] { return busy_ == 0; })) loop.call.poll();
  }

 private:
  void announce() {
    {
      const std::lock_guard lock(mutex_);
      ++round_;
    }
    wake_.notify_all();
  }

  void serve(int id) {
    for (long seen = -1; !quit_;) {
      const auto news = [&] { return round_ != seen || quit_; };
      if (id >= wanted_ || !spin_until(news)) {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, news);
      }
      seen = round_;
      ++busy_;
      if (Loop* loop = loop_; loop && id < loop->call.threads - 1) loop->take_items();
      --busy_;
    }
  }

  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<long> round_ = 0;
  std::atomic<int> wanted_ = 0, busy_ = 0;
  std::atomic<bool> quit_ = false;
};

thread_local std::unique_ptr<Workers, Workers::Dismiss> workers;

#if !defined(_WIN32)
// The threads do not exist in a forked child, so their owner can be neither used nor destroyed.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { static_cast<void>(workers.release()); });
#endif

}  // namespace

void run_with_team(Team team, bool (*should_stop)(), const std::function<void()>& work) {
  Call call{team, should_stop};
  const Override scope(current_call, &call);
  const FlushSubnormals flush(true);
  work();
  if (call.stopped) throw Interrupted{};
}

int team_size() { return in_loop || !current_call ? 1 : current_call->threads; }

bool team_wants_blas() { return current_call && current_call->blas; }

void check_interrupt() {
  if (!current_call) return;
  current_call->poll();
  if (current_call->stopped) throw Interrupted{};
}

void parallel_for(Index count, const std::function<void(Index)>& body) {
  if (count <= 1 || team_size() == 1) {
    for (Index item = 0; item < count; ++item) {
      if (count > 1) check_interrupt();
      body(item);
    }
    return;
  }
  if (!workers) workers.reset(new Workers);
  Loop loop{*current_call, count, body};
  workers->run(loop);
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace krr
