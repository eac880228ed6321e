// Combines the partial states of a row that lanes, threads and blocks hold, always in the same order.
#pragma once

#include "ir/combiner.hpp"
#include "ir/lower/memory.hpp"
#include "ir/lower/nest.hpp"

#include <span>

namespace sinter::ir {

struct Partial {
  Combiner combiner;
  State state;
};

// Afterwards every thread of a row holds the same, complete states.
void combine_across_row(std::span<Partial> partials, const Nest& nest, LoopBuilder& builder,
                        LoopIndices& indices, Memory& memory);

}  // namespace sinter::ir
