// A reduction over an outer axis may leave inner axes that no vector fits: three channels, say. But several
// steps along it, with all that lies inside them, are one wide row. A first kernel reduces those rows as
// columns, and a second takes what is left.
#pragma once

#include "ir/machine.hpp"
#include "ir/stage.hpp"

namespace sinter::ir {

// Nothing if the kernel is better as it is.
std::vector<Stage> fold_rows(const Kernel& kernel, const Machine& machine, StageBuffers& buffers);

}  // namespace sinter::ir
