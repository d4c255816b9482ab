#include "base/threads.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/pool.hpp"
#include "base/trace.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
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

class Board;

/// One call from outside.
struct Call : Team {
  bool (*should_stop)();
  bool traced = tracing();
  std::thread::id caller = std::this_thread::get_id();
  Clock::time_point next_poll = Clock::now() + 50ms;
  std::atomic<bool> stopped = false;
  std::shared_ptr<Board> board = nullptr;  ///< from its first loop on

  void poll() {
    if (stopped || std::this_thread::get_id() != caller || Clock::now() < next_poll) return;
    const FlushSubnormals callers_arithmetic(false);
    stopped = should_stop();
    next_poll = Clock::now() + 50ms;
  }
};

struct Loop;

/// Where a thread is working.
struct Place {
  Call* call = nullptr;
  int seat = 0, share = 1;
  const Loop* loop = nullptr;  ///< the innermost
};

thread_local Place here;

class Visit {
 public:
  explicit Visit(Place place) : before_(std::exchange(here, place)) {}
  ~Visit() { here = before_; }

 private:
  Place before_;
};

/// It lives on the stack of its owner, who takes items too, and waits for the helpers at the end.
struct Loop {
  const Place origin;
  const Index count;
  const int at_once;
  const std::function<void(Index)>& body;
  Loop* below = nullptr;  ///< on its owner's desk
  alignas(64) std::atomic<Index> next = 1;
  std::atomic<int> helpers = 0;
  std::atomic_flag failed = {};
  std::exception_ptr error = nullptr;

  /// How many more threads it has use for.
  int room() const {
    return static_cast<int>(std::min<Index>(count - next, at_once - 1 - helpers));
  }

  bool inside(const Loop* outer) const {
    const Loop* loop = origin.loop;
    while (loop && loop != outer) loop = loop->origin.loop;
    return loop == outer;
  }
};

int share_of(int threads, Index at_once) { return static_cast<int>(ceil_div(threads, at_once)); }

/// The open loops of one call. Each thread lists its own, so while all are busy they share nothing.
class Board final : public Crew {
 public:
  explicit Board(int seats) : Crew(seats), desks_(seats) {}

  void run(Loop& loop) {
    const int seat = loop.origin.seat;
    Desk& desk = desks_[seat];
    {
      const auto lock = lock_briefly(desk.mutex);
      loop.below = std::exchange(desk.top, &loop);
      ++desk.open;
    }
    if (looking_ > 0 || waiting_ > 0) ++news_;
    take_items(loop, seat, 0);
    {
      const auto lock = lock_briefly(desk.mutex);
      desk.top = loop.below;
    }
    if (loop.helpers == 0) return;
    ++waiting_;
    for (int cursor = seat; loop.helpers > 0; loop.origin.call->poll()) {
      const long seen = news_;
      if (Loop* inner = join(cursor, &loop)) {
        --waiting_;
        help(*inner, seat);
        ++waiting_;
      } else {
        spin_until([&] { return loop.helpers == 0 || news_ != seen; });
      }
    }
    --waiting_;
  }

 private:
  struct alignas(64) Desk {
    std::mutex mutex;
    Loop* top = nullptr;
    std::atomic<int> open = 0;  ///< its loops that have items left
  };

  long serve(int seat) override {
    const FlushSubnormals flush(true);
    for (int cursor = -1;;) {
      const long seen = news_;
      if (Loop* loop = join(cursor, nullptr)) {
        --looking_;
        help(*loop, seat);
        ++looking_;
      } else if (!spin_until([&] { return news_ != seen || dismissed_; }) || dismissed_) {
        return seen;
      }
    }
  }

  /// The outermost loop on a locked desk that has room and lies inside `outer`. Its items are the
  /// largest.
  static Loop* offer(const Desk& desk, const Loop* outer) {
    Loop* found = nullptr;
    for (Loop* loop = desk.top; loop; loop = loop->below) {
      if (loop->room() > 0 && loop->inside(outer)) found = loop;
    }
    return found;
  }

  bool has_offer() {
    return std::ranges::any_of(desks_, [](Desk& desk) {
      if (desk.open == 0) return false;
      const auto lock = lock_briefly(desk.mutex);
      return offer(desk, nullptr) != nullptr;
    });
  }

  /// Becomes a helper of such a loop. The desks take turns, so that jobs side by side end together.
  Loop* join(int& cursor, const Loop* outer) {
    const int seats = static_cast<int>(desks_.size());
    for (int k = 1; k <= seats; ++k) {
      const int seat = cursor + k - (cursor + k < seats ? 0 : seats);
      if (desks_[seat].open == 0) continue;
      const auto lock = lock_briefly(desks_[seat].mutex);
      if (Loop* loop = offer(desks_[seat], outer)) {
        ++loop->helpers;
        cursor = seat;
        return loop;
      }
    }
    return nullptr;
  }

  /// Gives `count` or more if no item is left.
  Index claim(Loop& loop, Index items = 1) {
    const Index item = loop.next.fetch_add(items);
    if (item < loop.count && item + items >= loop.count) --desks_[loop.origin.seat].open;
    return item;
  }

  void help(Loop& loop, int seat) {
    take_items(loop, seat, claim(loop));
    --loop.helpers;  // From here on the loop may be gone.
  }

  void take_items(Loop& loop, int seat, Index first) {
    const Visit visit({loop.origin.call, seat, share_of(loop.origin.share, loop.at_once), &loop});
    try {
      // Several loops may have counted on the same workers.
      if (first > 0 && may_recruit() && has_offer()) recruit(1);
      for (Index item = first; item < loop.count; item = claim(loop)) {
        recruit(loop.room());
        check_interrupt();
        loop.body(item);
      }
    } catch (...) {
      claim(loop, loop.count);
      if (!loop.failed.test_and_set()) loop.error = std::current_exception();
    }
  }

  std::vector<Desk> desks_;
  std::atomic<int> waiting_ = 0;  ///< owners that wait for their helpers
};

void run_in_order(Index count, const std::function<void(Index)>& body) {
  for (Index item = 0; item < count; ++item) {
    if (count > 1) check_interrupt();
    body(item);
  }
}

void run_traced(Index count, Index at_once, const std::function<void(Index)>& body) {
  const Visit visit({here.call, 0, share_of(here.share, at_once)});
  trace(at_once);
  run_in_order(count, [&](Index item) {
    if (item > 0) trace(TraceEvent::kNextItem);
    try {
      body(item);
    } catch (...) {
      trace(TraceEvent::kLoopEnds);
      throw;
    }
  });
  trace(TraceEvent::kLoopEnds);
}

}  // namespace

void run_with_team(Team team, bool (*should_stop)(), const std::function<void()>& work) {
  Call call{team, should_stop};
  struct Dismissal {
    Call& call;
    ~Dismissal() {
      if (call.board) call.board->dismiss();
    }
  } dismissal{call};
  const Visit visit({&call, 0, team.threads});
  const FlushSubnormals flush(true);
  work();
  if (call.traced) trace(TraceEvent::kCallEnds);
  if (call.stopped) throw Interrupted{};
}

int team_size() { return here.share; }

bool team_wants_blas() { return here.call && here.call->blas; }

void check_interrupt() {
  Call* const call = here.call;
  if (!call) return;
  call->poll();
  if (call->stopped) throw Interrupted{};
}

void parallel_for(Index count, Index at_once, const std::function<void(Index)>& body) {
  Call* const call = here.call;
  at_once = std::min<Index>({at_once, count, call ? call->threads : 1});
  if (at_once <= 1) return run_in_order(count, body);
  if (call->traced) return run_traced(count, at_once, body);
  if (!call->board) call->board = std::make_shared<Board>(call->threads);
  Loop loop{here, count, static_cast<int>(at_once), body};
  call->board->run(loop);
  if (loop.error) std::rethrow_exception(loop.error);
}

void parallel_for(Index count, const std::function<void(Index)>& body) {
  parallel_for(count, count, body);
}

void look_ahead(const std::function<void()>& ahead, const std::function<void()>& bulk) {
  const int share = here.share;
  parallel_for(2, [&](Index item) {
    const Visit visit({here.call, here.seat, item ? share : 1, here.loop});
    item ? bulk() : ahead();
  });
}

}  // namespace krr
