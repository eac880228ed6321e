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

}  // namespace

std::vector<Schedule> candidates(const ir::Kernel& kernel, const Schedule& around) {
  ir::Variations variations(kernel, around, limits);
  variations.scale(&Dimension::width);
  variations.scale(&Dimension::unroll);
  variations.scale_serial();
  variations.swap_sides();
  for (const auto flag : {&Schedule::streaming, &Schedule::keep_rows, &Schedule::columns_inside})
    variations.toggle(flag);
  vary_prefetch(around, variations);
  for (const int owners : {1, 2 * around.owners})
    variations.add([&](Schedule& schedule) { schedule.owners = owners; });
  return std::move(variations).take();
}

}  // namespace sinter::cpu
