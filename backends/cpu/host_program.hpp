// Runs the host's own C++ function as a kernel.
#pragma once

#include "ir/host_code.hpp"
#include "jit/backend.hpp"

namespace sinter::cpu {

// Caches may keep it for longer than a plugin's code is there, so whoever launches it must hold the
// definition.
std::shared_ptr<const runtime::Executable> host_program(ir::HostKernel kernel);

}  // namespace sinter::cpu
