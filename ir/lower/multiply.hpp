// A matrix product on a GPU is one instruction. On tensor cores it leaves a tile's sums in shared memory, and
// the rest of the kernel goes over the tile like any pointwise work.
#pragma once

#include "ir/lower/turns.hpp"

namespace sinter::ir {

// Its factors must have been staged. The sizes are to follow the scalars among the argument words.
std::pair<MatrixProduct, MatrixSizes> multiply_matrices(Workbench& bench, Turns& turns);

}  // namespace sinter::ir
