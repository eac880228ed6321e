#include "jit/exit.hpp"

#include <atomic>
#include <cstdlib>

namespace sinter::runtime {
namespace {

constinit std::atomic<bool> exiting = false;

// Libraries start after those that they need and end before them, however they were loaded.
[[gnu::constructor]] void watch_for_exit() {
  std::atexit([] { exiting = true; });
}

}  // namespace

bool is_exiting() { return exiting.load(std::memory_order_relaxed); }

}  // namespace sinter::runtime
