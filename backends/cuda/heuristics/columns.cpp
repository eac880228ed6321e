// Reductions and scans down columns. Neighbouring threads take neighbouring columns, and a block's other
// threads further parts of them.
#include "backends/cuda/heuristics/draft.hpp"

#include <algorithm>

namespace sinter::cuda::heuristics {
namespace {

// A warp that reads less than this from each place wastes too much of its requests.
constexpr std::int64_t min_strip_bytes = 64;

Dimension all_but_last(const Draft& draft, const std::vector<int>& axes) {
  Dimension outer = dimension_of(draft.kernel, {axes.begin(), axes.end() - 1});
  outer.may_change = true;
  return outer;
}

// Small slabs of a few columns pass through shared memory, where each column is taken as a row.
bool by_staging(Draft& draft) {
  Dimension column = dimension_of(draft.kernel, draft.reduced),
            strip = dimension_of(draft.kernel, {draft.parallel.back()});
  if (draft.parallel.size() < 2 || strip.extent * draft.element_bytes >= min_strip_bytes ||
      draft.kernel.scatters() || !draft.is_tailored())
    return false;
  const std::int64_t most = std::clamp<std::int64_t>(2 * max_thread_work / draft.work, 4, 28);
  column.threads = power_of_two_at_least(ceil_div(column.extent, most), ir::warp_size);
  column.unroll = static_cast<int>(ceil_div(column.extent, column.threads));
  strip.threads = static_cast<int>(strip.extent);
  Dimension slabs = all_but_last(draft, draft.parallel);
  const auto threads = [&] { return slabs.threads * strip.threads * column.threads; };
  while (threads() % ir::warp_size != 0 || threads() <= block_threads / 2) slabs.threads *= 2;
  slabs.unroll = std::max(8 / column.unroll, 1);
  if (column.unroll > most || threads() > 4 * block_threads) return false;
  for (; threads() % ir::warp_size == 0 && threads() >= 64; slabs.threads /= 2) {
    ir::Schedule staged = draft.schedule;
    staged.lanes_reduce = true;
    staged.parallel = {slabs, strip};
    staged.reduced = {column};
    if (draft.stage(std::move(staged))) return true;
  }
  return false;
}

// Columns that are read back stay in registers, if the threads of a block have enough of those.
bool by_holding(Draft& draft, Dimension column, Dimension strip) {
  if (!draft.kernel.reads_back() || draft.kernel.scans() || !draft.is_tailored()) return false;
  const std::int64_t most = std::clamp<std::int64_t>(2 * max_thread_work / draft.work, 4, held_elements);
  strip.width = std::min(draft.vector_width(draft.parallel), 4);
  const std::int64_t deepest = std::max<std::int64_t>(std::min<std::int64_t>(most / strip.width, 32), 1);
  column.threads = power_of_two_at_least(ceil_div(column.extent, deepest), 64);
  column.unroll = static_cast<int>(ceil_div(column.extent, column.threads));
  // A strip that starts anywhere wastes part of a sector at each end, so it should be wide.
  strip.threads =
      std::max((strip.width == 1 && column.threads > 2 ? 2 : 1) * block_threads / column.threads, 8);
  if (column.unroll > deepest ||
      strip.threads * column.threads * strip.width * draft.state_bytes() > max_shared_bytes)
    return false;
  strip.may_change = true;
  draft.schedule.parallel = {strip};
  draft.schedule.reduced = {column};
  return true;
}

}  // namespace

void schedule_columns(Draft& draft) {
  const ir::Kernel& kernel = draft.kernel;
  if (by_staging(draft)) return;
  Dimension column = dimension_of(kernel, draft.reduced), strip = dimension_of(kernel, draft.parallel);
  const std::int64_t inner = draft.extent(draft.parallel.back());
  const bool is_slabs = draft.parallel.size() > 1 && inner * draft.element_bytes < min_strip_bytes &&
                        column.extent * inner >= 4 * block_threads;
  if (is_slabs) {
    draft.schedule.parallel = {all_but_last(draft, draft.parallel)};
    strip = dimension_of(kernel, {draft.parallel.back()});
  } else if (by_holding(draft, column, strip)) {
    return;
  }

  // Narrow strips make more blocks, for where splitting is no option or not worth a launch.
  const std::int64_t columns = kernel.points(Role::parallel), points = columns * column.extent;
  const bool is_small =
      points < min_split_points || (points <= 16 * min_split_points && column.extent <= 2048);
  const bool narrow = columns < threads_to_fill && (kernel.reads_back() || is_small);
  strip.width = narrow ? 1 : std::min(draft.vector_width(strip.axes), draft.element_bytes == 1 ? 8 : 4);
  const std::int64_t shared_for_lane = block_threads * draft.state_bytes();
  while (strip.width > 1 && strip.width * shared_for_lane > max_shared_bytes) strip.width /= 2;
  const std::int64_t vectors = strip.extent / strip.width;
  const bool wants_blocks =
      kernel.scans() ? vectors < blocks_to_fill / 4 * ir::warp_size : narrow && vectors < 4096;
  const bool is_unaligned = !narrow && !kernel.scans() && strip.width * draft.element_bytes < 8 &&
                            vectors >= 4 * block_threads - 64;
  strip.threads = power_of_two_at_least(vectors, vectors >= threads_to_fill ? block_threads
                                                 : wants_blocks             ? 8
                                                 : is_unaligned             ? block_threads / 2
                                                                            : ir::warp_size);
  while (strip.threads > 8 && vectors > strip.threads && round_up(vectors, strip.threads) > vectors * 9 / 8 &&
         draft.is_tailored())
    strip.threads /= 2;
  column.threads = block_threads / strip.threads;
  for (std::int64_t bytes = shared_for_lane;
       bytes > max_shared_bytes && column.threads * strip.threads > ir::warp_size; bytes /= 2)
    (column.threads > 1 ? column.threads : strip.threads) /= 2;

  const int depth = draft.work * strip.width > 256 ? 1 : 4;
  if (kernel.scans()) {
    column.width = depth;  // its threads have less to tell each other if each takes neighbours
  } else {
    column.unroll = depth;
    if (draft.is_tailored()) {
      const int wanted = draft.unroll_for(strip.width, 128, strip.width * draft.element_bytes >= 8 ? 8 : 16);
      const std::int64_t share = ceil_div(column.extent, column.threads);
      // The outermost axis is often a batch size, and all of those should share their code.
      column.unroll = draft.parallel.size() == 1 && share > 4 ? wanted : even_unroll(share, wanted, wanted);
    }
  }
  if (vectors >= 4 * threads_to_fill && column.extent <= 8 && !kernel.scans())
    strip.unroll = draft.unroll_for(strip.width * column.unroll, 32, 4);
  strip.may_change = !is_slabs;
  draft.schedule.parallel.push_back(strip);
  draft.cover(column);
}

}  // namespace sinter::cuda::heuristics
