#include "ir/schedule.hpp"

#include "ir/kernel.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace sinter::ir {
namespace {

std::string describe(std::string_view role, const Dimension& dimension, bool has_lanes) {
  std::string text = fmt::format("{} {}:", role, dimension.extent);
  const std::size_t bare = text.size();
  const auto factor = [&](std::string_view name, std::int64_t count) {
    if (count > 1) text += fmt::format(" {} {}", name, count);
  };
  factor("grid", dimension.grid());
  factor("serial", std::min(dimension.serial, ceil_div(dimension.extent, dimension.step())));
  factor("cluster", dimension.cluster);
  factor("unroll", dimension.unroll);
  factor("threads", dimension.threads);
  factor(has_lanes ? "lanes" : "packed", dimension.width);
  if (text.size() == bare) text.pop_back();
  return text;
}

}  // namespace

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

std::string to_string(const Schedule& schedule) {
  std::vector<std::string> parts;
  for (const Dimension& dimension : schedule.parallel)
    parts.push_back(
        describe("parallel", dimension, !schedule.lanes_reduce && &dimension == &schedule.parallel.back()));
  for (const Dimension& dimension : schedule.reduced)
    parts.push_back(
        describe("reduce", dimension, schedule.lanes_reduce && &dimension == &schedule.reduced.back()));
  if (parts.empty()) parts.emplace_back("one point");
  if (schedule.row_start) parts.emplace_back("realigned");
  if (schedule.keep_rows) parts.emplace_back("keep rows");
  if (schedule.columns_inside) parts.emplace_back("columns inside");
  if (schedule.atomic) parts.emplace_back("atomic");
  if (schedule.owners > 1) parts.push_back(fmt::format("owners {}", schedule.owners));
  if (schedule.streaming) parts.emplace_back("streaming");
  if (schedule.streaming_loads) parts.emplace_back("streaming loads");
  if (schedule.prefetch_distance != 0)
    parts.push_back(fmt::format("prefetch {}", schedule.prefetch_distance));
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace sinter::ir
