#include "backends/cpu/candidates.hpp"

#include "backends/cpu/limits.hpp"
#include "ir/variations.hpp"

namespace sinter::cpu {
namespace {

using ir::Dimension;
using ir::Schedule;

// Elements, for a kernel that had no prefetching.
constexpr std::int64_t first_prefetch_distance = 1024;
constexpr std::int64_t max_prefetch_distance = 1 << 16;

void vary_prefetch(const Schedule& around, ir::Variations& variations) {
  const std::vector<Dimension>& side = around.lanes_reduce ? around.reduced : around.parallel;
  const std::int64_t distance = around.prefetch_distance;
  if (distance != 0) {
    for (const std::int64_t other :
         {std::int64_t{0}, distance / 4, std::min(4 * distance, max_prefetch_distance)})
      variations.add([&](Schedule& schedule) { schedule.prefetch_distance = other; });
  } else if (!side.empty()) {
    variations.add([&](Schedule& schedule) {
      schedule.prefetch_axis = side.back().axes.back();
      schedule.prefetch_distance = first_prefetch_distance;
    });
  }
}

// As many sums in another shape, blocks of other depths, and tiles of other heights.
void vary_panels(ir::Variations& variations) {
  for (const auto& [times, over] : {std::pair(2, 1), std::pair(1, 2), std::pair(3, 2), std::pair(2, 3)}) {
    const auto rows_of = [](Schedule& schedule) -> Dimension& { return schedule.parallel.end()[-2]; };
    const auto scale = [](auto& factor, int up, int down) { factor = std::max<int>(factor * up / down, 1); };
    variations.add([&](Schedule& schedule) {
      Dimension &rows = rows_of(schedule), &columns = schedule.parallel.back();
      if (rows.panel * times % over != 0 || columns.panel * over % (4 * times) != 0) return;
      scale(rows.panel, times, over);
      scale(columns.panel, over, times);
    });
    variations.add([&](Schedule& schedule) {
      Dimension& depth = schedule.reduced.back();
      if (times < over || depth.panel < depth.extent) scale(depth.panel, times, over);
    });
    variations.add([&](Schedule& schedule) {
      Dimension& rows = rows_of(schedule);
      if (times < over || rows.grid() > 1)
        rows.serial = round_up(ceil_div(rows.serial * times, over), rows.panel);
    });
  }
}

}  // namespace

std::vector<Schedule> candidates(const ir::Kernel& kernel, const Schedule& around) {
  ir::Variations variations(kernel, around, limits);
  variations.scale(&Dimension::width);
  variations.scale(&Dimension::unroll);
  variations.scale_serial();
  if (around.has_panels()) vary_panels(variations);
  variations.swap_sides();
  for (const auto flag : {&Schedule::streaming, &Schedule::keep_rows, &Schedule::columns_inside})
    variations.toggle(flag);
  vary_prefetch(around, variations);
  for (const int owners : {1, 2 * around.owners})
    variations.add([&](Schedule& schedule) { schedule.owners = owners; });
  return std::move(variations).take();
}

}  // namespace sinter::cpu
