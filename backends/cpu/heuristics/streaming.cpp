// Whether stores bypass the caches.
#include "backends/cpu/heuristics/draft.hpp"

namespace sinter::cpu::heuristics {
namespace {

// Results this large would push themselves out of the last cache before anyone read them.
constexpr std::int64_t streaming_bytes = 16 << 20;

}  // namespace

// Several runs of stores that each leave a cache line half filled evict one another's: AdamW into arrays 16
// bytes off a line took 12 to 17 ms streamed, and 8 to 9 ms through the caches.
void choose_streaming(Draft& draft) {
  std::int64_t written = 0, large_stores = 0;
  bool start_lines = true;
  for (const Traffic& access : draft.traffic) {
    if (!access.is_store || access.bytes < streaming_bytes / 16) continue;
    written += access.bytes;
    ++large_stores;
    start_lines &= draft.kernel.buffers[access.buffer].alignment >= cache_line_bytes;
  }
  const bool is_one_run = draft.stores == Stores::in_order && large_stores == 1;
  draft.schedule.streaming =
      draft.stores != Stores::scattered && written >= streaming_bytes && (start_lines || is_one_run);
}

}  // namespace sinter::cpu::heuristics
