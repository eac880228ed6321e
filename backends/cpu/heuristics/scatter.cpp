// Scatters whose updates may meet.
#include "backends/cpu/heuristics/draft.hpp"
#include "ir/collisions.hpp"

namespace sinter::cpu::heuristics {
namespace {

// A scatter's chunk has at least this many updates for each element of its copy of the target.
constexpr std::int64_t updates_for_a_copy = 8;
constexpr std::int64_t max_copies = 64;
// Each owner computes every update, which pays only while they wait for memory.
constexpr int max_owners = 8;
constexpr std::int64_t min_owned_bytes = 2 << 20;
// The rows of a target this large come from memory, however often they are updated.
constexpr std::int64_t uncached_bytes = 16 << 20;

// Gives how many neighbours of the target are updated together.
std::int64_t vectorise_updates(Draft& draft) {
  std::vector<Dimension>& parallel = draft.schedule.parallel;
  Dimension& updates = draft.schedule.reduced.back();
  const auto is_contiguous = [&](const Traffic& access) {
    return access.stride(parallel.back().axes[0]) == 1;
  };
  draft.schedule.lanes_reduce = draft.lanes_go_along_rows();
  draft.schedule.columns_inside =
      !draft.schedule.lanes_reduce && std::ranges::any_of(draft.traffic, is_contiguous);
  if (draft.schedule.columns_inside) {
    parallel.front().may_change = parallel.size() > 1;
    draft.schedule.reduced.front().may_change = true;
    draft.widen(parallel.back());
    return parallel.back().extent;
  }
  (draft.schedule.lanes_reduce ? updates : parallel.back()).width = draft.lanes;
  if (!draft.schedule.lanes_reduce || parallel.empty() || !draft.packable(parallel.back()) ||
      !draft.worth_packing(parallel.back(), updates))
    return 1;
  parallel.back().may_change = false;
  return parallel.back().width = static_cast<int>(parallel.back().extent);
}

// For a task that takes this much of each row.
void prefetch_rows(Draft& draft, std::int64_t share) {
  const std::int64_t ahead = share < min_strip ? indexed_ahead : prefetched_elements;
  if (share <= max_prefetched_row)
    draft.prefetch(draft.schedule.reduced.back().axes[0], ceil_div(ahead, share));
}

}  // namespace

// Only copies change the order in which an element gets its updates, so only they ignore the thread count.
void schedule_scatter(Draft& draft) {
  const std::int64_t row = vectorise_updates(draft);
  const std::int64_t length = draft.kernel.points(Role::reduced), apart = draft.kernel.points(Role::parallel);
  draft.cut_rows(length);

  const ir::Store& store = draft.kernel.stores.front();
  const std::int64_t reachable = reachable_elements(draft.kernel), repeats = length * apart / reachable;
  const std::int64_t tasks = length * apart / (4 * draft.task_points());
  const std::int64_t copies = std::min({repeats / updates_for_a_copy, tasks, max_copies});
  const std::int64_t target_bytes = reachable * ir::bytes_of(draft.kernel.buffers[store.buffer].dtype);
  const bool is_cached = repeats > 1 && target_bytes < uncached_bytes;
  // Strips need no more memory. On a Zen 5, two of 2^15 rows of 128 took 13 ms, and two copies 17.
  const bool has_enough_strips = !is_cached && row / min_strip >= copies;
  if (copies > 1 && !has_enough_strips && store.update != ir::Combiner::last &&
      apart / row < machine().rows_to_fill) {
    prefetch_rows(draft, row);
    fill(draft.schedule.reduced, round_up(ceil_div(length, copies), draft.schedule.reduced.back().step()));
    fill(draft.schedule.parallel, row);
    return;
  }

  // A core fetches the lines beside its own. Where rows stay in a cache, halves of 256 bytes took 7.0 ms on
  // two cores, and whole rows 4.1 ms on one.
  const std::int64_t strip = round_up(ceil_div(apart, draft.threads), is_cached ? 8 * min_strip : min_strip);
  prefetch_rows(draft, std::min(row, strip));
  fill(draft.schedule.parallel, std::max(draft.task_points() / length, std::min(row, strip)));
  if (row >= min_strip || target_bytes < min_owned_bytes) return;
  const std::int64_t idle = std::min<std::int64_t>(draft.threads, tasks) / draft.schedule.blocks();
  draft.schedule.owners = static_cast<int>(std::clamp<std::int64_t>(idle, 1, max_owners));
}

}  // namespace sinter::cpu::heuristics
