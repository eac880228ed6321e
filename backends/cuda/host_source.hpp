// Puts the host's own CUDA C++ into a kernel's source, so that errors in it keep their line numbers.
#pragma once

#include "ir/host_code.hpp"
#include "ir/loops.hpp"

#include <string>

namespace sinter::cuda {

// A kernel that takes argument words, like any other, and calls the host's with its parameters.
std::string print_host_kernel(const ir::HostKernel& kernel);

// Each is in a namespace of its own.
std::string print_host_functions(const ir::Loops& loops);
std::string host_function_name(const ir::Loops& loops, std::size_t function);

}  // namespace sinter::cuda
