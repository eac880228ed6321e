// When rows are too few to fill a device, each is cut into chunks, and a second kernel combines those.
#pragma once

#include "ir/kernel.hpp"

namespace sinter::ir {

struct SplitKernels {
  Kernel partial;  // has the original's axes and then a chunk axis, so the original's schedule fits it
  Kernel combine;
};

// The kernel must not read a reduction back into its row. The buffers between the two, of chunks x rows
// elements each, take their ids from `next_buffer_id`.
SplitKernels split_reductions(const Kernel& kernel, std::int64_t chunks, bool rows_adjacent,
                              int& next_buffer_id);

}  // namespace sinter::ir
