// Reductions and scans whose states stay in registers.
#include "backends/cpu/heuristics/draft.hpp"

#include <bit>

namespace sinter::cpu::heuristics {
namespace {

constexpr std::int64_t max_chunks = 1024;
// A few slabs of this size stay in a core's own cache.
constexpr std::int64_t max_prefetched_slab = 1 << 15;

void pack_whole(Dimension& dimension) {
  dimension.width = static_cast<int>(dimension.extent);
  dimension.may_change = false;
}

// Under flattened pixels the reduced axes are a window, as in pooling.
void unroll_window(Draft& draft) {
  std::int64_t code = draft.schedule.parallel.back().step() / draft.lanes * draft.work;
  for (Dimension& side : draft.schedule.reduced) {
    code *= side.extent;
    if (code <= max_packed_work && !draft.kernel.scans()) side.unroll = static_cast<int>(side.extent);
  }
}

// A few short rows for each of many points, as in distances to a few centres: the lanes go across the points.
bool pack_few_rows(Draft& draft) {
  std::vector<Dimension>& parallel = draft.schedule.parallel;
  Dimension& row = draft.schedule.reduced.back();
  if (parallel.size() < 2 || draft.schedule.reduced.size() > 1) return false;
  Dimension &points = parallel.end()[-2], &few = parallel.back();
  if (few.extent >= draft.lanes || points.extent < 4 * draft.lanes || !draft.packable(row) ||
      few.extent * row.extent * draft.work > max_packed_work)
    return false;
  pack_whole(few);
  pack_whole(row);
  points.width = draft.lanes;
  std::swap(points, few);
  draft.schedule.lanes_reduce = false;
  draft.schedule.tail = ir::Tail::scalar;
  return true;
}

// Accesses are contiguous along `other`, and transposed in registers.
void transpose_in_registers(Draft& draft, Dimension& with_lanes, Dimension& other) {
  if (draft.packable(other)) {
    pack_whole(other);
  } else {
    other.width = std::max(16 / draft.traffic.front().element_bytes, 4);
  }
  // Two registers took a softmax of rows of 10 from 7.4 ms to 6.2.
  with_lanes.width = other.width * draft.work <= max_packed_work / 2 ? 2 * draft.lanes : draft.lanes;
  // A loop has a line of each row open at once: 32 rows of 17 took 1.6 times as long as 16.
  if (other.width < other.extent) with_lanes.width = std::min(with_lanes.width, std::max(draft.lanes, 16));
  draft.schedule.tail = ir::Tail::scalar;
}

void vectorise_along_rows(Draft& draft) {
  Dimension& row = draft.schedule.reduced.back();
  draft.widen(row);
  draft.stores = Stores::in_order;
  if (!draft.kernel.reads_back() || draft.schedule.parallel.empty()) return;

  Dimension& rows = draft.schedule.parallel.back();
  const Traffic& largest = draft.traffic.front();
  const std::int64_t length = draft.kernel.points(Role::reduced);
  if (length > row.extent && largest.stride(rows.axes[0]) == row.extent) {
    // Neighbours share their cache lines, as groups of channels do. Eight at a time halved the time of a
    // norm.
    const std::int64_t copies = std::min({4 * cache_line_bytes / (row.extent * largest.element_bytes),
                                          rows.extent, max_packed_work / 4 / draft.work, std::int64_t{8}});
    rows.unroll = static_cast<int>(std::bit_floor<unsigned>(std::max<std::int64_t>(copies, 1)));
    return;
  }
  // Each pass over a short row waits for the one before, unless there are other rows to work on. A norm of 48
  // bfloat16 took half the time with four, but float32 is nearer to the memory's speed and gains only with
  // two.
  const bool is_narrow = largest.element_bytes < 4;
  if (length > (is_narrow ? 32 : 12) * draft.lanes || draft.work > 64) return;
  rows.unroll = is_narrow ? 4 : 2;
  row.width = std::min(row.width, 8 / rows.unroll * draft.lanes);
}

void vectorise_across_rows(Draft& draft) {
  Dimension& columns = draft.schedule.parallel.back();
  // Under long columns it is their length that is the batch, and a few of them should waste no lanes.
  if (draft.kernel.points(Role::reduced) > max_swept_rows) columns.may_change = false;
  draft.widen(columns);
  // So few that one turn takes them all, and their lines are read once.
  if (!columns.may_change && columns.extent < 4 * draft.lanes && columns.extent != columns.width) {
    columns.width = std::min<int>(draft.lanes, std::bit_floor<unsigned>(columns.extent));
    columns.unroll = static_cast<int>(ceil_div(columns.extent, columns.width));
  }
  draft.stores = columns.extent == columns.step() ? Stores::in_order : Stores::by_lines;
}

// As in a matrix product: neighbouring rows are computed together, and share some of their loads. That
// halved the time of 512 x 256 by 256 x 512.
void tile_in_registers(Draft& draft) {
  ir::Schedule& schedule = draft.schedule;
  const std::size_t beside = schedule.lanes_reduce ? 1 : 2;
  if (schedule.parallel.size() < beside) return;
  Dimension& rows = schedule.parallel[schedule.parallel.size() - beside];
  Dimension& with_lanes = (schedule.lanes_reduce ? schedule.reduced : schedule.parallel).back();
  constexpr int together = 4;
  const int copies = together * (schedule.lanes_reduce ? 1 : schedule.reduced.back().width);
  if (rows.step() > 1 || with_lanes.unroll > 1 || rows.extent < 8 ||
      copies * draft.work > max_packed_work / 4)
    return;
  rows.unroll = together;
  with_lanes.width = std::min<int>(with_lanes.width, 2 * draft.lanes);
}

void vectorise(Draft& draft) {
  std::vector<Dimension>& parallel = draft.schedule.parallel;
  Dimension& row = draft.schedule.reduced.back();
  if (!parallel.empty() && parallel.back().axes.size() > 1) return unroll_window(draft);
  if (pack_few_rows(draft)) return;

  const bool along = draft.schedule.lanes_reduce;
  if (along && !parallel.empty() && draft.packable(parallel.back()) &&
      draft.worth_packing(parallel.back(), row)) {
    transpose_in_registers(draft, row, parallel.back());
    row.may_change = parallel.size() == 1 && draft.schedule.reduced.size() == 1;  // it is the batch then
  } else if (!along && draft.worth_packing(row, parallel.back())) {
    transpose_in_registers(draft, parallel.back(), row);
  } else {
    along ? vectorise_along_rows(draft) : vectorise_across_rows(draft);
  }
  if (draft.reuses_loads()) return tile_in_registers(draft);
  // The elements of one turn share a division, or the exponential that rescales their state.
  const std::int64_t copies = parallel.empty() ? 1 : along ? parallel.back().step() : parallel.back().unroll;
  if ((draft.has(ir::Combiner::moments) || draft.has(ir::Combiner::logsumexp)) && !draft.kernel.scans() &&
      (along || row.width == 1) && row.extent >= 16 * row.width && copies * draft.work <= 128) {
    Dimension& with_lanes = along ? row : parallel.back();
    with_lanes.width = std::min<int>(with_lanes.width, 2 * draft.lanes);
    row.unroll = 4;
  }
}

void divide_into_tasks(Draft& draft) {
  const ir::Kernel& kernel = draft.kernel;
  std::vector<Dimension>& parallel = draft.schedule.parallel;
  const std::int64_t length = kernel.points(Role::reduced);
  const std::int64_t strip = parallel.empty() ? 1 : parallel.back().step();
  const std::int64_t enough_rows = kernel.scans() ? scanned_rows_to_fill : machine().rows_to_fill;
  const bool few_rows = kernel.points(Role::parallel) < enough_rows * strip;
  const std::int64_t least_chunk = kernel.scans() ? 4 * draft.task_points() : draft.task_points();
  const std::int64_t chunk = draft.cut_rows(
      few_rows && !kernel.reads_back() ? std::max(least_chunk, ceil_div(length, max_chunks)) : length);
  fill(parallel, draft.task_points() / chunk);
}

bool should_keep_rows(const Draft& draft) {
  const ir::Schedule& schedule = draft.schedule;
  std::int64_t kept = schedule.parallel.empty() ? 1 : schedule.parallel.back().step();
  for (const Dimension& dimension : schedule.reduced) kept *= round_up(dimension.extent, dimension.step());
  const Dimension& row = schedule.reduced.back();
  const bool loops = schedule.reduced.size() > 1 || row.may_change || row.extent >= 2 * row.step();
  // A cumsum of exp took 6.6 ms in one pass, and 5.3 ms in two.
  const bool prepares_scan =
      draft.kernel.scans() && schedule.lanes_reduce && schedule.chunks() == 1 && draft.work >= 24;
  return (draft.kernel.reads_back() || prepares_scan) && loops && kept <= max_kept_elements;
}

void prefetch_along_rows(Draft& draft) {
  const ir::Schedule& schedule = draft.schedule;
  const Dimension& row = schedule.reduced.back();
  const std::int64_t length = draft.kernel.points(Role::reduced);
  const bool gathers_rows = draft.is_indexed_whole(row);
  const bool rereads = (draft.kernel.reads_back() || schedule.keep_rows) && length <= max_kept_elements;
  if (!schedule.parallel.empty() && (rereads || (gathers_rows && length <= max_prefetched_row))) {
    const Dimension& rows = schedule.parallel.back();
    const std::int64_t turns =
        ceil_div(gathers_rows ? indexed_ahead : prefetched_elements, length * rows.step());
    // Rows that are packed together are one.
    if (rows.width > 1 && schedule.parallel.size() > 1)
      return draft.prefetch(schedule.parallel.end()[-2].axes[0], turns);
    draft.prefetch(rows.axes[0], turns * rows.step());
  } else if (draft.work >= 10 || (!schedule.parallel.empty() && schedule.parallel.back().width > 1)) {
    draft.prefetch(row.axes[0], prefetched_elements);
  }
}

// The next slab of columns if it is small, or else the next strips of this one.
void prefetch_across_rows(Draft& draft) {
  const std::vector<Dimension>& parallel = draft.schedule.parallel;
  const Dimension &columns = parallel.back(), &row = draft.schedule.reduced.back();
  const std::int64_t length = draft.kernel.points(Role::reduced), slab = columns.extent * length;
  if (columns.axes.size() > 1) return;
  if (row.width > 1) {
    if (row.extent <= 8) draft.prefetch(columns.axes[0], ceil_div(prefetched_elements, row.extent));
  } else if (!draft.kernel.reads_back() && (length > max_short_column || columns.extent <= columns.step())) {
    if (draft.work >= 10 && columns.extent <= columns.step())
      draft.prefetch(row.axes[0], prefetched_elements / columns.extent);
  } else if (parallel.size() > 1 && slab <= max_prefetched_slab) {
    draft.prefetch(parallel.end()[-2].axes[0], ceil_div(prefetched_elements, slab));
  } else {
    draft.prefetch(columns.axes[0], columns.width * std::max<std::int64_t>(2, prefetched_elements / 4 /
                                                                                  (length * columns.width)));
  }
}

// Points that each meet all of a small table are loaded in bursts, too far apart for the processor to follow.
// On a Zen 5, the nearest of 32 centres to 2^19 points took 2.3 ms so, and 3.7 ms with no prefetching.
void prefetch_points(Draft& draft) {
  if (draft.schedule.lanes_reduce || draft.schedule.parallel.back().axes.size() > 1) return;
  const Dimension& points = draft.schedule.parallel.back();
  const auto is_read_in_the_loop = [&](const Traffic& access) {
    return (access.axes & ir::bit(points.axes[0])) != 0 &&
           (access.axes & draft.kernel.axes_with(Role::reduced)) != 0;
  };
  if (std::ranges::none_of(draft.traffic, is_read_in_the_loop))
    draft.prefetch(points.axes[0], 2 * points.step());
}

}  // namespace

void schedule_rows(Draft& draft) {
  vectorise(draft);
  divide_into_tasks(draft);
  draft.schedule.keep_rows = should_keep_rows(draft);
  if (draft.reuses_loads()) return prefetch_points(draft);
  draft.schedule.lanes_reduce ? prefetch_along_rows(draft) : prefetch_across_rows(draft);
}

}  // namespace sinter::cpu::heuristics
