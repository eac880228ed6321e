// Kernels that reduce along their rows and down their columns. Each task has its own totals of the columns.
#include "backends/cpu/heuristics/draft.hpp"

namespace sinter::cpu::heuristics {

void schedule_crossing(Draft& draft) {
  // Enough rows to make the totals a small part of the traffic, and too few for float32 to drift.
  constexpr std::int64_t least_rows = 32, most_rows = 256, tasks = 64;
  ir::Schedule& schedule = draft.schedule;
  const std::int64_t length = draft.kernel.points(Role::reduced);
  schedule.lanes_reduce = true;
  draft.widen(schedule.reduced.back());
  // The totals take registers too.
  schedule.reduced.back().width = std::min(schedule.reduced.back().width, 2 * draft.lanes);
  draft.cut_rows(length);
  const std::int64_t rows =
      std::max(draft.task_points() / length, draft.kernel.points(Role::parallel) / tasks);
  fill(schedule.parallel, std::clamp(rows, least_rows, most_rows));
  schedule.keep_rows = draft.kernel.passes() > 1;
  draft.stores = Stores::in_order;
  draft.prefetch(schedule.parallel.back().axes[0], 1);
}

}  // namespace sinter::cpu::heuristics
