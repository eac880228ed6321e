// Runs the host's own C++ function as a kernel.
#pragma once

#include "ir/host_code.hpp"
#include "jit/backend.hpp"

namespace sinter::cpu {

std::shared_ptr<const runtime::Executable> host_program(std::shared_ptr<const ir::HostKernel> kernel);

}  // namespace sinter::cpu
