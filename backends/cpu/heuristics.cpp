#include "backends/cpu/heuristics.hpp"

#include "backends/cpu/heuristics/draft.hpp"

#include <limits>

namespace sinter::cpu {

const ir::Machine& machine() {
  static constexpr ir::Machine cpu{.launch_cost = 20'000,
                                   .byte_cost = 4,
                                   .rows_to_fill = 16,
                                   .on_chip_row_elements = heuristics::max_kept_elements,
                                   .on_chip_scan_elements = heuristics::max_kept_elements,
                                   .strip_columns = 32,
                                   .one_pass_elements = std::numeric_limits<std::int64_t>::max(),
                                   .factor_uses = 256,
                                   .aligned_vector_bytes = 16,
                                   .short_piece_elements = 512};
  return cpu;
}

ir::Schedule choose_schedule(const ir::Kernel& kernel, VectorUnit unit, int threads) {
  heuristics::Draft draft(kernel, unit, threads);
  if (kernel.scatters()) {
    schedule_scatter(draft);
  } else if (kernel.crosses()) {
    schedule_crossing(draft);
  } else if (const auto axes = product_axes(kernel); axes && is_worth_tiles(kernel, *axes)) {
    schedule_product(draft, *axes);
  } else if (!draft.schedule.reduced.empty()) {
    const bool is_flat = draft.flatten();
    draft.schedule.lanes_reduce = !is_flat && draft.lanes_go_along_rows();
    const bool sweeps =
        !is_flat && !draft.schedule.lanes_reduce && !kernel.reads_back() && reads_wide_columns(draft);
    sweeps ? schedule_columns(draft) : schedule_rows(draft);
  } else if (!draft.schedule.parallel.empty()) {
    schedule_pointwise(draft);
  }
  choose_streaming(draft);
  return std::move(draft.schedule);
}

}  // namespace sinter::cpu
