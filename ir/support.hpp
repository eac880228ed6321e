// Small things that every layer uses.
#pragma once

#include <sinter/detail/small_vector.hpp>
#include <sinter/error.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter {

using detail::SmallVector;

// For what cannot happen unless sinter has a bug. Bad input gets one of the other errors.
[[noreturn]] inline void internal_error(std::string_view what) {
  throw InternalError("internal error in sinter: " + std::string(what));
}

inline void ensure(bool holds, std::string_view what) {
  if (!holds) internal_error(what);
}

// These take a positive divisor.
constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a % b + (a % b < 0 ? b : 0); }
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

constexpr std::int64_t product(std::span<const std::int64_t> factors) {
  std::uint64_t result = 1;  // unsigned, since the factors before a zero may overflow
  for (const std::int64_t factor : factors) result *= static_cast<std::uint64_t>(factor);
  return static_cast<std::int64_t>(result);
}

// Something serialised, so that it can be compared and looked up.
using Key = std::vector<std::int64_t>;

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

struct KeyHash {
  constexpr std::size_t operator()(std::span<const std::int64_t> key) const {
    std::uint64_t hash = key.size();
    for (const std::int64_t word : key) hash = mix(hash, static_cast<std::uint64_t>(word));
    return hash;
  }
};

}  // namespace sinter
