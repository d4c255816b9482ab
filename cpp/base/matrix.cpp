#include "base/matrix.hpp"

#include <cstdlib>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace krr {
namespace {
constexpr std::align_val_t kCacheLine{64};

#if defined(__GLIBC__)
// glibc hands free memory back to the system once it passes twice the largest block yet freed. Each
// step of tuning would then fault its few matrices in again, which takes as long as the step. So
// one block is freed here, as by any NumPy array of that size.
[[maybe_unused]] const bool kKeepsHeap = [] {
  void* volatile block = std::malloc(8 << 20);
  std::free(block);
  return true;
}();
#endif

}  // namespace

Buffer allocate(Index count) {
  const std::size_t bytes = sizeof(double) * count;
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
  // Faulting in small pages takes longer than filling them with kernel values.
  if (bytes >= (4 << 20)) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    madvise(memory, bytes, MADV_HUGEPAGE);
    return Buffer(static_cast<double*>(memory), Release{bytes});
  }
#endif
  return Buffer(static_cast<double*>(::operator new(bytes, kCacheLine)), Release{});
}

void Release::operator()(double* memory) const {
#if defined(__linux__)
  if (mapped_bytes) return void(munmap(memory, mapped_bytes));
#endif
  ::operator delete(memory, kCacheLine);
}

}  // namespace krr
