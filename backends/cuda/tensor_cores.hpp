// Code::multiply on Hopper. One further warp has the copy engine fetch stages of the two factors into a ring
// in shared memory, while the block's own threads multiply them.
#pragma once

#include "ir/loops.hpp"

#include <string>

namespace sinter::cuda {

// Defines `Tiles`, which the kernel takes, `tile_sums()`, which is the shared buffer, and `Ring`, with this
// member that gives false to the further warp:
//   bool multiply(const Tiles& tiles, the instruction's operands...)
std::string print_tensor_cores(const ir::Loops& loops);

int launched_threads(const ir::Loops& loops);

}  // namespace sinter::cuda
