// The shape in memory of all that one turn of a block reaches through an index.
#pragma once

#include "ir/kernel.hpp"
#include "ir/schedule.hpp"

#include <optional>
#include <vector>

namespace sinter::ir {

// An unbroken run of elements, or a stack of them. Dimensions are numbered with the parallel ones first.
struct Run {
  // Along each dimension; zero where a turn does not move.
  std::vector<std::int64_t> strides;
  std::size_t outermost = 0;
  std::int64_t length = 1;

  // The dimension that leads from each run of a stack to the next.
  std::optional<std::size_t> stacked = {};

  // In shared memory a gap follows each period, which keeps neighbouring threads to different banks.
  std::int64_t period = 1;
  std::int64_t gap = 0;
  // The elements that it takes there, with those of points that lie past the end of a dimension.
  std::int64_t room = 1;
};

// Nothing unless threads do better to move it together than each its own elements. That is so if a run
// crosses several dimensions, or if neighbouring threads are in different runs. A turn must cover whole rows.
std::optional<Run> run_of(const Kernel& kernel, const Schedule& schedule, const Index& index,
                          int element_bytes);

}  // namespace sinter::ir
