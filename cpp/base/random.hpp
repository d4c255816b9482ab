// Stateless pseudo-random numbers, so that results depend on neither threads nor call order.
#pragma once

#include <cmath>
#include <cstdint>

namespace krr {

/// Uniform on (0, 1): the SplitMix64 finaliser of the two arguments.
inline double uniform(std::uint64_t stream, std::uint64_t index) {
  std::uint64_t z = (index + 1) * 0x9e3779b97f4a7c15 + stream * 0xd1342543de82ef95;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return (static_cast<double>((z ^ (z >> 31)) >> 12) + 0.5) * 0x1p-52;
}

/// Entry `index` of a random vector that stands for rounding errors: mean 0 and variance 1.
inline double probe(std::uint64_t number, std::uint64_t index) {
  return std::sqrt(12.0) * (uniform(number, index) - 0.5);
}

}  // namespace krr
