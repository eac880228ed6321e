// Prints Loops as an LLVM function. No IR pass runs afterwards, so what is printed is what gets compiled.
#pragma once

#include "backends/cpu/isa.hpp"
#include "ir/loops.hpp"

#include <cstdint>

namespace llvm {
class Module;
}  // namespace llvm

namespace sinter::cpu {

inline constexpr const char* kernel_name = "kernel";

// Adds the function `kernel_name`, a MachineCode::Entry, and returns how many bytes of scratch it needs.
std::int64_t print_kernel(llvm::Module& module, const ir::Loops& loops, const Isa& isa);

}  // namespace sinter::cpu
