// Asks a custom kernel's definition how one of its calls is launched.
#pragma once

#include "ir/fusion.hpp"
#include "jit/design.hpp"

namespace sinter::runtime {

// A text for each, which stands where a schedule would. There is at least one.
std::vector<std::string> configurations_of(const ir::HostCall& call);

// Throws DeviceError if the kernel has no code for the target, and ValueError for a launch that no device
// takes.
KernelDesign design_launch(const ir::PlacedCall& placed, std::size_t configuration, const Target& target,
                           KernelReport report);

}  // namespace sinter::runtime
