// Decides which kind of kernel it is. The rules for each kind are in heuristics/.
#include "backends/cuda/heuristics.hpp"

#include "backends/cuda/heuristics/draft.hpp"
#include "backends/cuda/heuristics/product.hpp"
#include "backends/cuda/library.hpp"
#include "ir/collisions.hpp"
#include "ir/loop_order.hpp"

#include <algorithm>
#include <limits>

namespace sinter::cuda {
namespace {

using namespace heuristics;

// Updates to one element wait for one another, so a small target is better copied for each block.
bool is_crowded(const ir::Kernel& scatter) {
  return scatter.points() / reachable_elements(scatter) >= 4 * blocks_to_fill;
}

std::int64_t span_of_target(const ir::Kernel& scatter) {
  return scatter.indices.range(scatter.stores.front().index).size();
}

bool is_worth_copying(const ir::Kernel& scatter) {
  const ir::Store& store = scatter.stores.front();
  const std::int64_t span = span_of_target(scatter);
  return store.update != ir::Combiner::last &&
         span <= max_shared_bytes / ir::bytes_of(scatter.buffers[store.buffer].dtype) &&
         scatter.points() / span >= blocks_to_fill;
}

// Into shared memory. Each block makes enough updates to be worth its copy.
void copy_target(Draft& draft) {
  Dimension& all = draft.schedule.parallel.front();
  const std::int64_t updates = std::max(8 * span_of_target(draft.kernel), all.extent / blocks_to_fill);
  all.unroll = draft.unroll_for(all.width, 64, 4);
  all.serial = std::max<std::int64_t>(ceil_div(updates, all.step()), 2);
  draft.schedule.staged = true;
}

void drop_order(Draft& draft) {
  draft.reduced.insert(draft.reduced.end(), draft.parallel.begin(), draft.parallel.end());
  draft.parallel = in_memory_order(draft.traffic, std::exchange(draft.reduced, {}));
  // Adding 2^19 rows of 128 to 2^15 took 158 us so, and 180 us with the updates pushing the target out of L2.
  draft.schedule.streaming_loads = draft.traffic.front().bytes >= streamed_bytes &&
                                   std::ranges::none_of(draft.traffic, [](const Traffic& access) {
                                     return access.is_indirect && !access.is_store;
                                   });
}

bool reads_along_rows(const Draft& draft) {
  if (draft.parallel.empty() || draft.kernel.crosses()) return true;

  std::int64_t along = 0, across = 0;
  for (const Traffic& access : draft.traffic) {
    if ((access.axes & draft.kernel.axes_with(Role::reduced)) == 0) continue;
    along += std::abs(access.stride(draft.reduced.back())) == 1 ? access.bytes : 0;
    across += std::abs(access.stride(draft.parallel.back())) == 1 ? access.bytes : 0;
  }
  return along != across ? along > across : draft.kernel.points(Role::parallel) < threads_to_fill;
}

}  // namespace

ir::Machine machine(int architecture) {
  return {.launch_cost = 5e7,
          .byte_cost = 10,
          .rows_to_fill = 64,
          .on_chip_row_elements = (architecture >= 90 ? max_cluster : 1) * 2 * block_threads * held_elements,
          .on_chip_scan_elements = block_threads * held_elements,
          .strip_columns = 128,
          .rows_to_reread = std::numeric_limits<std::int64_t>::max(),
          .crossed_row_elements = 1 << 13,
          .one_pass_elements = 1 << 13,
          .aligned_vector_bytes = access_bytes,
          .is_gpu = true};
}

ir::Schedule choose_schedule(const ir::Kernel& kernel, int architecture) {
  for (ir::Schedule& schedule : product_schedules(kernel, architecture))
    if (!is_better_reduced(kernel) && (!schedule.library || has_library())) return std::move(schedule);
  return choose_loops(kernel, architecture);
}

ir::Schedule choose_loops(const ir::Kernel& kernel, int architecture) {
  Draft draft(kernel, architecture);
  const bool copies_target = kernel.scatters() && is_worth_copying(kernel);
  if (copies_target || (kernel.scatters() && !is_crowded(kernel))) drop_order(draft);
  if (!draft.reduced.empty()) {
    reads_along_rows(draft) ? schedule_rows(draft) : schedule_columns(draft);
  } else if (!draft.parallel.empty()) {
    schedule_pointwise(draft);
  }
  if (copies_target) copy_target(draft);
  return std::move(draft.schedule);
}

}  // namespace sinter::cuda
