#include "ir/schedule.hpp"

#include "ir/kernel.hpp"

#include <algorithm>

namespace sinter::ir {

std::int64_t Schedule::chunks() const {
  std::int64_t count = 1;
  for (const Dimension& dimension : reduced) count *= dimension.grid();
  return count;
}

std::int64_t Schedule::teams() const {
  std::int64_t count = 1;
  for (const Dimension& dimension : parallel) count *= dimension.grid() * dimension.threads;
  return count;
}

std::int64_t Schedule::blocks() const {
  if (library) return 1;
  std::int64_t count = 1;
  for (const auto* dimensions : {&parallel, &reduced})
    for (const Dimension& dimension : *dimensions) count *= dimension.grid() * dimension.cluster;
  return count;
}

int Schedule::lanes() const {
  const std::vector<Dimension>& dimensions = lanes_reduce ? reduced : parallel;
  return dimensions.empty() ? 1 : dimensions.back().width;
}

Dimension dimension_of(const Kernel& kernel, std::vector<int> axes) {
  std::int64_t extent = 1;
  for (const int axis : axes) extent *= kernel.axes[axis].extent;
  return {.axes = std::move(axes), .extent = extent};
}

std::optional<Index> row_start_of(const Kernel& kernel) {
  if (kernel.axes.empty() || kernel.list(Role::reduced).size() > 1) return std::nullopt;
  const int axis = static_cast<int>(kernel.axes.size()) - 1;
  const std::vector<Traffic> traffic = traffic_of(kernel);
  const auto lead =
      std::ranges::find_if(traffic, [&](const Traffic& access) { return access.stride(axis) == 1; });
  if (lead == traffic.end() || !kernel.indices.is_affine(*lead->index)) return std::nullopt;
  return *lead->index - Kernel::coordinate(axis);
}

}  // namespace sinter::ir
