#pragma once

#include <atomic>
#include <cstdint>

namespace sinter::runtime {

struct Counters {
  std::atomic<std::int64_t> compiles = 0;
  std::atomic<std::int64_t> disk_hits = 0;
  std::atomic<std::int64_t> launches = 0;
  std::atomic<std::int64_t> plans = 0;
};

inline constinit Counters counters;

}  // namespace sinter::runtime
