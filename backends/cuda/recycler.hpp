// A stream's latest small allocations, which it can use again once all others have let go. Allocating and
// freeing by the driver takes 2 us, which is half as long as a launch.
#pragma once

#include "jit/backend.hpp"

#include <array>
#include <mutex>

namespace sinter::cuda {

class Recycler {
 public:
  static constexpr std::size_t capacity = 8;
  static constexpr std::int64_t max_bytes = 4 << 20;  // of each

  // One of just this size that nothing else holds, or null.
  runtime::Allocation find(std::int64_t bytes);
  // It takes the place of the oldest.
  void note(runtime::Allocation memory, std::int64_t bytes);
  void forget(const runtime::Allocation& memory);
  void clear();

 private:
  struct Entry {
    runtime::Allocation memory;
    std::int64_t bytes = 0;
  };

  // Letting go of memory may wait for other locks, so that never happens under this one.
  std::mutex mutex_;
  std::array<Entry, capacity> entries_;
  std::size_t oldest_ = 0;
};

}  // namespace sinter::cuda
