// Builds the expressions of one call of a custom kernel.
#pragma once

#include "ir/host_code.hpp"
#include "lib/primitives.hpp"

#include <optional>
#include <vector>

namespace sinter::lib {

// `arguments` has an entry for each binding, which for inputs, updates and the caller's scalars is their
// value. Updates need a trace. It gives the outputs.
std::vector<Tensor> call_kernel(ir::HostCall call, std::vector<std::optional<Tensor>> arguments);

}  // namespace sinter::lib
