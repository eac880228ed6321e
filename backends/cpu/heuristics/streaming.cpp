// Whether stores bypass the caches. That saves reading each line before it is written, but only if the line
// is then written whole, soon, and by no ordinary store: rows of 100 with an ordinary tail took 60 ms, not 6.
#include "backends/cpu/heuristics/draft.hpp"

#include <numeric>

namespace sinter::cpu::heuristics {
namespace {

// Results this large would push themselves out of the last cache before anyone read them.
constexpr std::int64_t streaming_bytes = 16 << 20;
// A shorter row loses more to its masked ends than it gains.
constexpr std::int64_t min_realigned_row = 1000;

const Dimension& with_lanes(const ir::Schedule& schedule) {
  return (schedule.lanes_reduce ? schedule.reduced : schedule.parallel).back();
}

ir::Index row_start(const Traffic& store, const Dimension& row) {
  ir::Index start = *store.index;
  for (const int axis : row.axes) start = start - ir::Kernel::coordinate(axis) * store.stride(axis);
  return start;
}

// In bytes.
std::int64_t alignment_of_rows(const Draft& draft, const Traffic& store) {
  const Dimension& row = with_lanes(draft.schedule);
  const ir::Index start = row_start(store, row);
  const std::int64_t elements =
      std::gcd(std::gcd(start.common_factor(), start.constant), row.may_change ? 0 : row.extent);
  return std::gcd(elements * store.element_bytes, draft.kernel.buffers[store.buffer].alignment);
}

// Whether each row starts where the one before it ended, or is too long for that to matter.
bool rows_adjoin(const Draft& draft, const Traffic& store) {
  const ir::Schedule& schedule = draft.schedule;
  const Dimension& row = with_lanes(schedule);
  const Dimension* next = nullptr;
  for (const auto* side : {&schedule.parallel, &schedule.reduced})
    for (const Dimension& dimension : *side)
      if (&dimension != &row && (store.axes & ir::bit(dimension.axes.back())) != 0) next = &dimension;
  return next == nullptr || row.extent >= min_realigned_row || store.stride(next->axes.back()) == row.extent;
}

bool can_realign(const Draft& draft, const Traffic& store) {
  const Dimension& row = with_lanes(draft.schedule);
  return draft.stores == Stores::in_order && !draft.kernel.scans() && row.axes.size() == 1 &&
         row.unroll == 1 && draft.schedule.reduced.size() <= 1 && draft.schedule.chunks() == 1 &&
         row.extent >= min_realigned_row && row_start_of(draft.kernel) == row_start(store, row) &&
         row.axes[0] + 1 == std::ssize(draft.kernel.axes) && !draft.kernel.crosses() &&
         store.stride(row.axes[0]) == 1 && !store.is_indirect && store.element_bytes >= 4 &&
         row.width * store.element_bytes >= cache_line_bytes &&
         draft.kernel.buffers[store.buffer].alignment >= cache_line_bytes;
}

}  // namespace

void choose_streaming(Draft& draft) {
  std::vector<Traffic> large;
  std::int64_t written = 0;
  for (const Traffic& access : draft.traffic) {
    if (!access.is_store || access.bytes < streaming_bytes / 16) continue;
    written += access.bytes;
    large.push_back(access);
  }
  if (draft.stores == Stores::scattered || written < streaming_bytes) return;

  const Dimension& row = with_lanes(draft.schedule);
  const auto fills_lines = [&](const Traffic& store) {
    return (store.axes & ir::bit(row.axes.back())) == 0 ||
           (alignment_of_rows(draft, store) >= cache_line_bytes &&
            (draft.stores == Stores::in_order || row.step() * store.element_bytes >= cache_line_bytes));
  };
  // Several runs of stores that each leave a cache line half filled evict one another's: AdamW into arrays 16
  // bytes off a line took 12 to 17 ms streamed, and 8 to 9 ms through the caches.
  const bool is_one_run = draft.stores == Stores::in_order && large.size() == 1 &&
                          (row.may_change || row.extent % row.width == 0) &&
                          alignment_of_rows(draft, large[0]) >= 16 && rows_adjoin(draft, large[0]);
  if (is_one_run || std::ranges::all_of(large, fills_lines)) {
    draft.schedule.streaming = true;
  } else if (std::ranges::all_of(large, [&](const Traffic& store) { return can_realign(draft, store); })) {
    draft.schedule.row_start = row_start_of(draft.kernel);
    draft.schedule.streaming = true;
  }
}

}  // namespace sinter::cpu::heuristics
