// Code::multiply on Hopper. One further warp has the copy engine fetch stages of the two factors into a ring
// in shared memory, while the block's own threads multiply them.
#pragma once

#include "ir/loops.hpp"

#include <cuda.h>

#include <array>
#include <string>

namespace sinter::cuda {

// Defines `arena`, which is the shared buffer, `TensorMap`, and this, which gives false to the further warp:
//   bool multiply(const TensorMap& left, const TensorMap& right, the instruction's operands...)
std::string print_tensor_cores(const ir::Loops& loops);

// Of the launch.
int launched_threads(const ir::Loops& loops);
int dynamic_shared_bytes(const ir::Loops& loops);
// How many blocks a multiprocessor should have room for, so that one multiplies while another finishes its
// tile.
int resident_blocks(const ir::Loops& loops);

// They follow the words among the kernel's parameters.
std::array<CUtensorMap, 2> tensor_maps(const ir::MatrixProduct& product,
                                       std::span<const std::uint64_t> words);

}  // namespace sinter::cuda
