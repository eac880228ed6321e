// A kernel that reads a reduction back keeps each row on one unit. If the rows are too long to stay there and
// too few to fill the device, each pass is better a kernel of its own, which can cut them into chunks.
#pragma once

#include "ir/machine.hpp"
#include "ir/stage.hpp"

namespace sinter::ir {

bool rows_stay_on_chip(const Kernel& kernel, const Machine& machine);

// The first pass and then the rest, or nothing if the kernel is better whole.
std::vector<Stage> separate_passes(const Kernel& kernel, const Machine& machine, StageBuffers& buffers);

}  // namespace sinter::ir
