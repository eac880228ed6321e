// When rows are too few to fill a device, each is cut into chunks. A later kernel combines the chunks of a
// reduction, and two earlier ones find what comes before each chunk of a scan.
#pragma once

#include "ir/stage.hpp"

namespace sinter::ir {

// The schedule has several chunks, and the kernel does not read a reduction back into its row.
std::vector<Stage> split_rows(const Kernel& kernel, const Schedule& schedule, StageBuffers& buffers);

// For a kernel with `cross` values: each team of threads totals its own rows, and a later kernel combines
// those.
std::vector<Stage> split_columns(const Kernel& kernel, const Schedule& schedule, StageBuffers& buffers);

}  // namespace sinter::ir
