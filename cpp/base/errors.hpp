// Failures that reach Python as krrfast.NumericalError and MemoryError. Bad input is a
// std::invalid_argument, which becomes a ValueError, and a broken invariant a RuntimeError.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>

namespace krr {

struct NumericalError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct TooLarge : std::runtime_error {
  TooLarge(const std::string& what, double needed_bytes, double available_bytes, const char* remedy)
      : std::runtime_error(what + " needs " + gibibytes(needed_bytes) + ", and " +
                           gibibytes(available_bytes) + " is available. " + remedy) {}
  using std::runtime_error::runtime_error;

 private:
  static std::string gibibytes(double bytes) {
    char text[32];
    std::snprintf(text, sizeof text, "%.3g GiB", bytes / 0x1p30);
    return text;
  }
};

/// Asserts an invariant, in every build. It is for the entry of a routine, not for inner loops.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(std::string("a fault in krrfast: expected ") + invariant);
}

}  // namespace krr
