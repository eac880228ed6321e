#pragma once

#include "ir/kernel.hpp"

namespace sinter::ir {

// The same kernel without its dead values, and with its axes ready to schedule: the parallel ones and then
// the reduced ones, each from outermost to innermost in memory, and merged wherever every index allows.
Kernel order_loops(const Kernel& kernel);

// Outermost first, as far as the accesses tell, and else as they are given.
std::vector<int> in_memory_order(std::span<const Traffic> traffic, std::span<const int> axes);

}  // namespace sinter::ir
