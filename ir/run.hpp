// Whether all that one turn of a block reaches through an index is an unbroken run of memory.
#pragma once

#include "ir/kernel.hpp"
#include "ir/schedule.hpp"

#include <optional>
#include <vector>

namespace sinter::ir {

struct Run {
  // For each dimension of the schedule, parallel ones first. Zero for those that the run does not cross.
  std::vector<std::int64_t> strides;
  std::size_t outermost = 0;
  std::int64_t length = 1;
  // The same with the points that lie past the end of a dimension.
  std::int64_t reach = 1;
};

// Nothing unless it crosses several dimensions, and the schedule takes each row in one turn.
std::optional<Run> run_of(const Kernel& kernel, const Schedule& schedule, const Index& index);

}  // namespace sinter::ir
