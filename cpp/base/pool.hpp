// The process's worker threads. All calls share them, and a forked child starts new ones. They are
// started on demand, and outnumber the machine's cores only if a single call asks for that.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace krr {

class Pool;

/// The workers of one call. The caller has seat 0, and a worker borrows one of the others. A late
/// worker keeps the crew alive, so that the call need not wait for it.
class Crew : public std::enable_shared_from_this<Crew> {
 public:
  explicit Crew(int seats);
  virtual ~Crew() = default;

  /// Asks for as many workers as it takes to have `count` of them looking for work, as far as there
  /// are seats. They may come late, or never.
  void recruit(int count) {
    if (vacant_ > 0 && count > looking_) request(count - looking_);
  }

  /// Whether recruit(1) would ask for one.
  bool may_recruit() const { return vacant_ > 0 && looking_ == 0; }

  /// Ends the call.
  void dismiss();

 protected:
  /// Works until the crew is dismissed or there is nothing to do, and gives the last `news_` that
  /// it has acted on. The worker counts as looking before and after.
  virtual long serve(int seat) = 0;

  std::atomic<int> looking_ = 0;  ///< workers that have no work, with those that are on their way
  std::atomic<long> news_ = 0;    ///< grows when there may be new work
  std::atomic<bool> dismissed_ = false;

 private:
  friend class Pool;
  void request(int count);

  Pool& pool_;
  const int seats_;
  // The pool's mutex guards the changes of these.
  alignas(64) std::atomic<int> vacant_;
  int requested_ = 0;
  std::vector<int> free_seats_;
};

/// Tells the processor that this thread is only waiting.
void relax();

/// Loops follow each other within microseconds, and waking a sleeper takes far longer.
inline constexpr std::chrono::microseconds kSpinTime{300};

/// Whether ready() became true within kSpinTime.
template <class Ready>
bool spin_until(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// For a mutex that is held for far less time than it takes to fall asleep.
std::unique_lock<std::mutex> lock_briefly(std::mutex& mutex);

}  // namespace krr
