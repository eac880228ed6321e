// Gives each operator one meaning for all values, in terms of operations that every processor agrees on.
#pragma once

#include "ir/kernel.hpp"

namespace sinter::ir {

// `op` as a graph means it, on values of their nodes' `carried_type`. `source` is the dtype of the last
// operand's node. A fault counts only where `guard` is true.
ValueId legalize(Kernel& kernel, Op op, DType source, DType result, std::span<const ValueId> operands,
                 ValueId guard);

}  // namespace sinter::ir
