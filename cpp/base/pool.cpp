#include "base/pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <system_error>

#if defined(__SSE2__)
#include <immintrin.h>
#endif
#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace krr {

/// It is never destroyed and its threads never end, so nothing waits for them at the exit. On
/// Windows that would hang, under the loader lock.
class Pool {
 public:
  void request(Crew& crew, int count) {
    auto lock = lock_briefly(mutex_);
    const int sleepers = enlist(crew, count);
    lock.unlock();
    for (int k = 0; k < sleepers; ++k) wake_.notify_one();
  }

  void dismiss(Crew& crew) {
    const auto lock = lock_briefly(mutex_);
    crew.dismissed_ = true;
    demand_ -= crew.seats_ - 1 - crew.vacant_;
    requested_ -= crew.requested_;
    std::erase(queue_, &crew);
  }

 private:
  /// Gives the number of workers to wake.
  int enlist(Crew& crew, int count) {
    count = std::min<int>(count, crew.vacant_);
    if (count == 0) return 0;
    if (crew.requested_ == 0) queue_.push_back(&crew);
    crew.requested_ += count;
    crew.looking_ += count;
    crew.vacant_ -= count;
    requested_ += count;
    demand_ += count;
    try {
      for (; size_ < std::min(demand_, std::max(cores_, crew.seats_) - 1); ++size_, ++awake_) {
        std::thread([this] { work(); }).detach();
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that exist take all the items.
    }
    return std::clamp(requested_ - awake_, 0, count);
  }

  void work() {
    auto lock = lock_briefly(mutex_);
    for (bool eager = false;;) {
      if (eager && queue_.empty()) {
        lock.unlock();
        eager = spin_until([&] { return requested_ > 0; });
        lock = lock_briefly(mutex_);
        continue;
      }
      --awake_;
      wake_.wait(lock, [&] { return !queue_.empty(); });
      const std::shared_ptr<Crew> crew = queue_.front()->shared_from_this();
      // Calls that wait for workers take turns.
      std::rotate(queue_.begin(), queue_.begin() + 1, queue_.end());
      if (--crew->requested_ == 0) queue_.pop_back();
      --requested_;
      const int seat = crew->free_seats_.back();
      crew->free_seats_.pop_back();

      lock.unlock();
      const long seen = crew->serve(seat);
      lock = lock_briefly(mutex_);

      ++awake_;
      // The next call may follow at once. A worker that left for lack of work has spun already.
      if ((eager = crew->dismissed_)) continue;
      crew->free_seats_.push_back(seat);
      ++crew->vacant_;
      --crew->looking_;
      --demand_;
      // A loop that opened just now has counted on this worker.
      if (crew->news_ != seen) enlist(*crew, 1);
    }
  }

  const int cores_ = static_cast<int>(std::thread::hardware_concurrency());
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Crew*> queue_;  ///< those with open requests
  std::atomic<int> requested_ = 0;
  int size_ = 0;
  int awake_ = 0;   ///< workers without a crew that will see a request unprompted
  int demand_ = 0;  ///< seats that are taken or requested
};

namespace {

std::atomic<Pool*> shared_pool = nullptr;

#if !defined(_WIN32)
// A forked child has none of the threads, and one of them may have held the mutex.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { shared_pool = nullptr; });
#endif

Pool& the_pool() {
  Pool* pool = shared_pool;
  if (pool) return *pool;
  auto made = std::make_unique<Pool>();
  return shared_pool.compare_exchange_strong(pool, made.get()) ? *made.release() : *pool;
}

}  // namespace

Crew::Crew(int seats) : pool_(the_pool()), seats_(seats), vacant_(seats - 1) {
  for (int seat = seats - 1; seat > 0; --seat) free_seats_.push_back(seat);
}

void Crew::request(int count) { pool_.request(*this, count); }

void Crew::dismiss() { pool_.dismiss(*this); }

void relax() {
#if defined(__SSE2__)
  _mm_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

std::unique_lock<std::mutex> lock_briefly(std::mutex& mutex) {
  for (int tries = 0; tries < 256; ++tries, relax()) {
    if (mutex.try_lock()) return {mutex, std::adopt_lock};
  }
  return std::unique_lock(mutex);
}

}  // namespace krr
