// Reductions and scans along contiguous rows. Neighbouring threads share a row: part of a warp, some warps,
// or a cluster of blocks.
#include "backends/cuda/heuristics/draft.hpp"

#include <algorithm>

namespace sinter::cuda::heuristics {
namespace {

constexpr std::int64_t min_realigned_row = 500;
// Fewer long rows than this are scanned in chunks, which reads them twice.
constexpr std::int64_t min_scanned_rows = 24;
// A total in float32 takes this many rows without drifting.
constexpr std::int64_t max_crossed_rows = 256;

void whole_array(Draft& draft) {
  Dimension all = dimension_of(draft.kernel, draft.reduced);
  all.width = draft.vector_width(draft.reduced, true);
  all.threads = block_threads;
  all.unroll = draft.unroll_for(all.width, 64, 8);
  all.may_change = true;
  if (all.extent % all.width != 0) draft.schedule.tail = ir::Tail::peeled;
  draft.cover(all);
}

// Rows of an odd length are still read in whole vectors, but for their ends.
void realign(Draft& draft, Dimension& row) {
  const ir::Kernel& kernel = draft.kernel;
  if (draft.reduced.size() > 1 || row.extent < min_realigned_row || kernel.scatters() || kernel.crosses() ||
      (kernel.scans() && draft.kernel.points(Role::parallel) < min_scanned_rows))
    return;
  std::optional<ir::Index> start = row_start_of(kernel);
  const auto lead =
      std::ranges::find(draft.traffic, 1, [&](const Traffic& access) { return access.stride(row.axes[0]); });
  if (!start || !draft.is_large(*lead)) return;
  int width = std::min(kernel.buffers[lead->buffer].alignment, access_bytes) / lead->element_bytes;
  for (const Traffic& access : draft.traffic)
    if (access.stride(row.axes[0]) == 1) {
      // What all rows share is misaligned for most of them, and fewer lanes read it in fewer cache lines.
      width = std::min(width, draft.is_large(access) ? access_bytes / access.element_bytes : 4);
    }
  if (width <= row.width) return;
  row.width = width;
  draft.schedule.row_start = std::move(start);
}

// Short rows that vectors do not fit. A thread takes some 20 elements of one, so that few threads have to
// exchange their states.
bool by_staging(Draft& draft, Dimension row, Dimension rows) {
  if (row.width * draft.element_bytes >= (row.extent < 32 ? access_bytes : 8) ||
      row.extent >= min_realigned_row || draft.parallel.empty() || draft.kernel.scatters() ||
      draft.kernel.crosses() || !draft.is_tailored())
    return false;
  const std::int64_t most =
      std::clamp<std::int64_t>(2 * max_thread_work / draft.work, 4, draft.element_bytes == 1 ? 32 : 24);
  row.threads = power_of_two_at_least(ceil_div(row.extent, most), ir::warp_size);
  row.unroll = static_cast<int>(ceil_div(row.extent, row.threads * row.width));
  if (row.unroll * row.width > most) return false;
  const std::int64_t wanted = std::min<std::int64_t>(most, 32 / draft.element_bytes);
  rows.unroll = static_cast<int>(std::max<std::int64_t>(wanted / (row.unroll * row.width), 1));
  rows.may_change = true;
  for (int threads = block_threads; threads >= 64; threads /= 2) {
    rows.threads = threads / row.threads;
    ir::Schedule staged = draft.schedule;
    staged.parallel = {rows};
    staged.reduced = {row};
    if (draft.stage(std::move(staged))) return true;
  }
  return false;
}

// Distances between all pairs, say, where every load serves several rows. A thread takes a square of rows, so
// that it loads each element once for all of them.
bool by_squares(Draft& draft, Dimension row) {
  const ir::Kernel& kernel = draft.kernel;
  const std::int64_t points = kernel.points();
  const auto is_shared = [&](const Traffic& access) {
    return (access.axes & kernel.axes_with(Role::reduced)) == 0 ||
           (!access.is_store && 2 * kernel.points(access.axes) <= points);
  };
  if (draft.parallel.size() < 2 || kernel.reads_back() || kernel.scatters() || draft.work > 64 ||
      kernel.points(Role::parallel) < 4 * threads_to_fill || !std::ranges::all_of(draft.traffic, is_shared))
    return false;
  const std::int64_t vectors = ceil_div(row.extent, row.width);
  row.threads = vectors * row.width < 16 ? 1 : 4;
  row.unroll = vectors <= 4 ? static_cast<int>(ceil_div(vectors, row.threads)) : 1;
  Dimension outer = dimension_of(kernel, {draft.parallel.end()[-2]}),
            inner = dimension_of(kernel, {draft.parallel.back()});
  inner.unroll = static_cast<int>(std::min<std::int64_t>(inner.extent, 4));
  outer.unroll = std::min(draft.unroll_for(row.width * row.unroll * inner.unroll, 1024, 4),
                          power_of_two_at_least(outer.extent, 4));
  inner.threads = power_of_two_at_least(ceil_div(inner.extent, inner.unroll), block_threads / row.threads);
  outer.threads = block_threads / row.threads / inner.threads;
  if (outer.step() > 2 * outer.extent) return false;
  draft.schedule.parallel = draft.innermost(outer, inner);
  draft.schedule.parallel.front().may_change = true;
  draft.cover(row);
  return true;
}

// A block goes through many rows with the totals of its columns in registers, so only a few blocks fit, and
// the next rows are fetched meanwhile.
void crossing(Draft& draft, Dimension row, Dimension rows) {
  const std::int64_t vectors = ceil_div(row.extent, row.width);
  row.threads = power_of_two_at_least(std::max<std::int64_t>(ceil_div(row.extent, 16), 8), 2 * block_threads);
  row.unroll = static_cast<int>(std::min<std::int64_t>(ceil_div(vectors, row.threads), 32 / row.width));
  rows.threads = std::max(block_threads / 2 / row.threads, 1);
  rows.may_change = true;
  const std::int64_t resident =
      blocks_to_fill / 2 * block_threads / std::max(rows.threads * row.threads, block_threads);
  const std::int64_t turns = ceil_div(rows.extent, rows.threads);
  rows.serial =
      std::max<std::int64_t>(ceil_div(turns, resident * ceil_div(turns, resident * max_crossed_rows)), 4);
  draft.schedule.parallel = {rows};
  draft.cover(row);
  draft.schedule.streaming = draft.traffic.front().bytes >= streamed_bytes;  // which leaves L2 to the totals
  if (rows.axes.size() > 1) return;
  draft.schedule.prefetch_axis = rows.axes[0];
  draft.schedule.prefetch_distance = rows.step();
}

std::int64_t waste(const Dimension& row) { return round_up(row.extent, row.step()) - row.extent; }

// A row that is read back is held in registers, by a cluster if need be.
void hold(const Draft& draft, Dimension& row, int unroll) {
  const std::int64_t vectors = ceil_div(row.extent, row.width);
  const int held = std::clamp<int>(held_elements / row.width, 1, draft.work > 128 ? unroll : 16);
  const int most_blocks = draft.has_clusters ? max_cluster : 1;
  if (vectors > std::int64_t{most_blocks} * row.threads * held) row.threads = 2 * block_threads;
  row.cluster = power_of_two_at_least(ceil_div(vectors, row.threads * held), most_blocks);
  const auto share = [&] { return ceil_div(vectors, row.threads * row.cluster); };
  row.unroll = share() <= held ? static_cast<int>(share()) : unroll;
  while (row.threads > 2 * ir::warp_size && waste(row) > row.extent / 6 &&
         2 * share() * row.width <= held_elements * 3 / 4) {
    row.threads /= 2;
    row.unroll = static_cast<int>(share());
  }
}

// Each warp passes a scan's states through shared memory: once for each unrolled copy, each end of a
// realigned row, and the cluster.
void fit_scans(const Draft& draft, Dimension& row) {
  const auto bytes = [&] {
    return (row.unroll + 3) * draft.state_bytes() * std::max(row.threads, block_threads / 2) / ir::warp_size;
  };
  while (row.threads > ir::warp_size && bytes() > max_shared_bytes)
    (row.unroll > 1 ? row.unroll : row.threads) /= 2;
}

// A few long rows keep enough memory in flight only if each has a cluster, and fetches ahead.
void share_scan(Draft& draft, Dimension& row, std::int64_t rows) {
  if (rows < min_scanned_rows || rows >= blocks_to_fill / 2 || row.extent < 8 * row.step() ||
      !draft.has_clusters)
    return;
  row.cluster = power_of_two_at_least(blocks_to_fill / 4 / rows, max_cluster);
  if (draft.reduced.size() > 1) return;
  draft.schedule.prefetch_axis = row.axes[0];
  draft.schedule.prefetch_distance = row.step();
}

}  // namespace

void schedule_rows(Draft& draft) {
  const ir::Kernel& kernel = draft.kernel;
  draft.schedule.lanes_reduce = true;
  if (draft.parallel.empty() && !kernel.reads_back()) return whole_array(draft);
  Dimension row = dimension_of(kernel, draft.reduced), rows = dimension_of(kernel, draft.parallel);
  row.width = draft.vector_width(draft.reduced);
  if (kernel.crosses()) return crossing(draft, row, rows);
  if (by_squares(draft, row) || by_staging(draft, row, rows)) return;
  realign(draft, row);

  const std::int64_t vectors = ceil_div(row.extent, row.width);
  const int unroll =
      draft.work * row.width > max_thread_work ? 1 : std::max(draft.unroll_for(row.width, 32, 16), 4);
  // Where there are threads enough, 32 bytes each run as fast as 64 and compile in 81 ms, not 94. That is not
  // so with results of one byte: quantising 16384 x 4096 took 74 us, and 68 us with 64.
  const bool stores_bytes = std::ranges::any_of(draft.traffic, [&](const Traffic& access) {
    return access.is_store && access.element_bytes == 1 && draft.is_large(access);
  });
  const int vectors_each = kernel.reads_back() && !stores_bytes
                               ? std::min(unroll, std::max(32 / (row.width * draft.element_bytes), 2))
                               : unroll;
  row.threads = std::max(power_of_two_at_least(vectors, 8),
                         power_of_two_at_least(ceil_div(vectors, vectors_each), block_threads));
  if (draft.schedule.row_start) row.threads = std::max(row.threads, row.width);

  if (kernel.reads_back()) {
    hold(draft, row, unroll);
  } else {
    row.unroll = even_unroll(ceil_div(vectors, row.threads), unroll, unroll * 3 / 2);
    if (kernel.scans()) share_scan(draft, row, rows.extent);
  }
  if (kernel.scans()) fit_scans(draft, row);

  if (!draft.parallel.empty()) {
    rows.threads = std::max<int>(block_threads / 2 / row.threads, 1);
    if (row.threads < ir::warp_size && draft.work <= 128) rows.unroll = std::max<int>(4 / row.unroll, 1);
    rows.may_change = true;
    draft.schedule.parallel = {rows};
  } else {
    row.threads = std::max(row.threads, ir::warp_size);
  }
  draft.cover(row);
}

}  // namespace sinter::cuda::heuristics
