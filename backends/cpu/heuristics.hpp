// Every choice that makes CPU kernels fast rather than right.
#pragma once

#include "ir/machine.hpp"
#include "ir/schedule.hpp"

namespace sinter::cpu {

struct VectorUnit {
  int bytes;
  int registers;
};

const ir::Machine& machine();

// Each block is a task worth a thread's while, so a launch of two or more should use threads.
ir::Schedule choose_schedule(const ir::Kernel& kernel, VectorUnit unit, int threads);

}  // namespace sinter::cpu
