// Reductions and scans down wide columns, which are swept over in memory order with their states in scratch.
#include "backends/cpu/heuristics/draft.hpp"

namespace sinter::cpu::heuristics {
namespace {

// The tile of columns whose states are swept over.
constexpr std::int64_t swept_columns = 2048;

}  // namespace

// Going down one strip at a time would jump through memory, and defeat the processor's prefetching.
bool reads_wide_columns(const Draft& draft) {
  const Dimension& columns = draft.schedule.parallel.back();
  const auto along_rows = [&](const Traffic& access) {
    return (access.axes & draft.kernel.axes_with(Role::reduced)) != 0;
  };
  const auto largest = std::ranges::find_if(draft.traffic, along_rows);
  // Three planes took 2.1 ms in registers and 3.3 ms swept, but the sum of 32 took 3.6 ms and 2.0 ms.
  const bool is_short = draft.kernel.points(Role::reduced) <= (draft.work >= 10 ? max_short_column : 8);
  return columns.extent > 4 * draft.lanes && !is_short && !draft.reuses_loads() &&
         largest != draft.traffic.end() && largest->stride(columns.axes[0]) == 1 &&
         std::abs(largest->stride(draft.schedule.reduced.back().axes[0])) > 1;
}

void schedule_columns(Draft& draft) {
  Dimension& columns = draft.schedule.parallel.back();
  Dimension& row = draft.schedule.reduced.back();
  draft.schedule.columns_inside = true;
  draft.schedule.parallel.front().may_change = false;
  draft.schedule.reduced.front().may_change = true;
  // Rows that lie pages apart compete for the same cache sets, so only a few can be read at once: two
  // arrays with rows of 8 KiB took 6.2 ms two rows at a time, and 12.2 ms eight at a time.
  const bool near = columns.extent * draft.traffic.front().element_bytes <= 2048;
  const auto streams = std::ranges::count_if(
      draft.traffic, [&](const Traffic& access) { return access.bytes >= draft.traffic.front().bytes / 4; });
  columns.width = 2 * draft.lanes;
  row.unroll = draft.work > 64 ? 1 : near || streams == 1 ? 8 : 2;
  const bool only_scans =
      std::ranges::count(draft.kernel.values, ir::ValueKind::reduce, &ir::Value::kind) == 0;
  if (draft.kernel.scans() && !near) draft.stores = Stores::by_lines;
  if (only_scans && draft.kernel.points(Role::parallel) >= scanned_rows_to_fill * 4 * min_strip) {
    draft.cut_rows(draft.kernel.points(Role::reduced));
    const std::int64_t share = ceil_div(draft.kernel.points(Role::parallel), draft.threads);
    fill(draft.schedule.parallel, std::max(draft.task_points() / draft.kernel.points(Role::reduced),
                                           std::clamp(share, 4 * min_strip, swept_columns)));
    columns.serial = std::min(columns.serial, swept_columns / columns.step());
    return;
  }
  // A reduction's states stay in their own type, so a chunk must be short enough not to drift.
  const std::int64_t tiles = ceil_div(draft.kernel.points(Role::parallel), swept_columns);
  const std::int64_t to_fill = draft.kernel.points(Role::reduced) * tiles / machine().rows_to_fill;
  const std::int64_t chunk = draft.cut_rows(
      std::min(std::max<std::int64_t>({to_fill, 128, draft.task_points() / columns.extent}), max_swept_rows));
  fill(draft.schedule.parallel, std::max(draft.task_points() / chunk, swept_columns));
  columns.serial = std::min(columns.serial, swept_columns / columns.step());
  if (near) draft.prefetch(row.axes[0], row.unroll);
}

}  // namespace sinter::cpu::heuristics
