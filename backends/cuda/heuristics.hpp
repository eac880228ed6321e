// Every choice that makes GPU kernels fast rather than right.
#pragma once

#include "ir/machine.hpp"
#include "ir/schedule.hpp"

namespace sinter::cuda {

ir::Machine machine(int architecture);

// `architecture` is 90 for sm_90.
ir::Schedule choose_schedule(const ir::Kernel& kernel, int architecture);
// The same, but a matrix product is a reduction like any other.
ir::Schedule choose_loops(const ir::Kernel& kernel, int architecture);

}  // namespace sinter::cuda
