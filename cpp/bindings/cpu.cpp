// A module of its own, built without vector flags, that says which cores this processor can load.
#include <pybind11/pybind11.h>

#include <string_view>

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace {

struct Support {
  bool avx2 = false;
  bool avx512 = false;
};

#if defined(__x86_64__)
constexpr bool has(unsigned word, unsigned bits) { return (word & bits) == bits; }

/// macOS saves the AVX-512 registers only from a thread's first use of them, and says so by sysctl.
bool saves_zmm_on_demand() {
#if defined(__APPLE__)
  int enabled = 0;
  size_t size = sizeof enabled;
  return sysctlbyname("hw.optional.avx512f", &enabled, &size, nullptr, 0) == 0 && enabled;
#else
  return false;
#endif
}

constexpr unsigned kAvx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;

/// The operating system must also save the wide registers when it switches threads.
constexpr Support support(unsigned features, unsigned saved, bool zmm_on_demand) {
  const bool avx2 = has(features, bit_AVX2) && has(saved, kYmmState);
  return {avx2, avx2 && has(features, kAvx512) && (has(saved, kZmmState) || zmm_on_demand)};
}

static_assert(support(bit_AVX2 | kAvx512, kYmmState, true).avx512);
static_assert(!support(bit_AVX2 | kAvx512, kYmmState, false).avx512);
static_assert(!support(bit_AVX2, kZmmState, true).avx512);
#endif

/// __builtin_cpu_supports would need a runtime library that clang-cl does not link.
Support detect() {
#if defined(__x86_64__)
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return {};
  unsigned saved;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return support(b, saved, saves_zmm_on_demand());
#else
  return {};
#endif
}

}  // namespace

PYBIND11_MODULE(_cpu, m) {
  const Support support = detect();
  pybind11::list isas;
  const auto offer = [&](const char* isa, bool runs) {
    if (runs && std::string_view(KRRFAST_ISAS).find(isa) != std::string_view::npos)
      isas.append(isa);
  };
  offer("portable", true);
  offer("avx2", support.avx2);
  offer("avx512", support.avx512);
  m.attr("isas") = isas;
}
