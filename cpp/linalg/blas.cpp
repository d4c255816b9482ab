#include "linalg/blas.hpp"

#include <atomic>
#include <chrono>
#include <climits>
#include <span>
#include <thread>

namespace krr::blas {
namespace {

using Gemm = void(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*,
                  double*, int*);

struct Library {
  Gemm* dgemm;
  std::vector<ThreadSetting> settings;
};

/// Never freed, since another thread may be reading it.
std::atomic<const Library*> attached = nullptr;
std::atomic<Index> count = 0, under_way = 0;

template <class Work>
void on_one_thread(std::span<const ThreadSetting> settings, const Work& work) {
  if (settings.empty()) return work();
  const int before = settings[0].get();
  if (before != 1) settings[0].set(1);
  on_one_thread(settings.subspan(1), work);
  if (before != 1) settings[0].set(before);
}

/// With a side below this, a BLAS spends longer packing than multiplying.
constexpr int kShortestSide = 16;

/// The leading dimension, or zero if the view is neither a Fortran matrix nor its transpose.
int lead(View<double> x) {
  const bool plain = x.row_step == 1;
  const Index step = plain ? x.col_step : x.row_step;
  const bool usable = (plain || x.col_step == 1) && step >= (plain ? x.rows : x.cols);
  return usable && step <= INT_MAX && x.cols <= INT_MAX ? static_cast<int>(step) : 0;
}

}  // namespace

void attach(void* dgemm, std::vector<ThreadSetting> settings) {
  attached = new Library{reinterpret_cast<Gemm*>(dgemm), std::move(settings)};
}

void detach() {
  attached = nullptr;
  // The wait is bounded, because a forked child inherits the count without the threads.
  for (int waited = 0; under_way > 0 && waited < 2000; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool multiply(View<double> c, bool keep, double sign, View<double> a, View<double> b) {
  int m = c.rows, n = c.cols, k = a.cols, lda = lead(a), ldb = lead(b), ldc = lead(c);
  if (!attached || std::min({m, n, k}) < kShortestSide || !lda || !ldb || !ldc) return false;
  char ta = a.row_step == 1 ? 'N' : 'T', tb = b.row_step == 1 ? 'N' : 'T';
  double beta = keep;
  ++under_way;  // Before the library is read, so that detach() cannot miss this product.
  const Library* const library = attached;
  if (library) {
    on_one_thread(library->settings, [&] {
      library->dgemm(&ta, &tb, &m, &n, &k, &sign, a.data, &lda, b.data, &ldb, &beta, c.data, &ldc);
    });
    count.fetch_add(1, std::memory_order_relaxed);
  }
  --under_way;
  return library != nullptr;
}

Index products() { return count; }

}  // namespace krr::blas
