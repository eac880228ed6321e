// Reductions and scans whose states stay in registers.
#include "backends/cpu/heuristics/draft.hpp"

namespace sinter::cpu::heuristics {
namespace {

constexpr std::int64_t max_chunks = 1024;

}  // namespace

void schedule_rows(Draft& draft) {
  std::vector<Dimension>& parallel = draft.schedule.parallel;
  Dimension& row = draft.schedule.reduced.back();
  Dimension& vectorised = draft.schedule.lanes_reduce ? row : parallel.back();
  Dimension* other = !draft.schedule.lanes_reduce ? &row : parallel.empty() ? nullptr : &parallel.back();
  if (other != nullptr && draft.worth_packing(*other, vectorised)) {
    other->width = static_cast<int>(other->extent);
    other->may_change = false;
    // Two registers took a softmax of rows of 10 from 7.4 ms to 6.2.
    vectorised.width = other->extent * draft.work <= max_packed_work / 2 ? 2 * draft.lanes : draft.lanes;
    draft.schedule.tail = ir::Tail::scalar;
  } else {
    // Under long columns it is their length that is the batch, and a few of them should waste no lanes.
    if (!draft.schedule.lanes_reduce && row.extent > max_swept_rows) vectorised.may_change = false;
    draft.widen(vectorised);
  }

  const std::int64_t length = draft.kernel.points(Role::reduced);
  const std::int64_t strip = parallel.empty() ? 1 : parallel.back().step();
  const std::int64_t enough_rows = draft.kernel.scans() ? scanned_rows_to_fill : machine().rows_to_fill;
  const bool few_rows = draft.kernel.points(Role::parallel) < enough_rows * strip;
  const std::int64_t least_chunk = draft.kernel.scans() ? 4 * draft.task_points() : draft.task_points();
  const std::int64_t chunk = draft.cut_rows(
      few_rows && !draft.kernel.reads_back() ? std::max(least_chunk, ceil_div(length, max_chunks)) : length);
  fill(parallel, draft.task_points() / chunk);

  std::int64_t kept = strip;
  for (const Dimension& dimension : draft.schedule.reduced)
    kept *= round_up(dimension.extent, dimension.step());
  const bool loops = draft.schedule.reduced.size() > 1 || row.extent != row.step();
  // A cumsum of exp took 6.6 ms in one pass, and 5.3 ms in two.
  const bool prepares_scan =
      draft.kernel.scans() && draft.schedule.lanes_reduce && draft.schedule.chunks() == 1 && draft.work >= 24;
  draft.schedule.keep_rows =
      (draft.kernel.reads_back() || prepares_scan) && loops && kept <= max_kept_elements;
  if (draft.schedule.lanes_reduce) draft.stores = Stores::in_order;
  if (!draft.schedule.lanes_reduce) return;
  const bool gathers_rows = draft.is_indexed_whole(row);
  if (!parallel.empty() && (draft.kernel.reads_back() || draft.schedule.keep_rows ||
                            (gathers_rows && length <= max_prefetched_row))) {
    draft.prefetch(parallel.back().axes[0], gathers_rows ? ceil_div(indexed_ahead, length) : 1);
  } else if (draft.work >= 16) {
    draft.prefetch(row.axes[0], prefetched_elements);
  }
}

}  // namespace sinter::cpu::heuristics
