// Prints loops as CUDA C++ that needs no headers, and is the same for every architecture.
#pragma once

#include "ir/loops.hpp"

#include <string>

namespace sinter::cuda {

inline constexpr const char* kernel_name = "sinter_kernel";

// The kernel takes each argument word as a parameter and then, if it can fault, a pointer to a
// runtime::Fault.
std::string print(const ir::Loops& loops);

}  // namespace sinter::cuda
