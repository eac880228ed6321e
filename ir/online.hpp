// Finds a row's maximum and its sum of exponentials in one pass, where a kernel takes two.
#pragma once

#include "ir/kernel.hpp"

#include <optional>

namespace sinter::ir {

// Nothing if that would leave as many passes.
std::optional<Kernel> with_online_exponentials(const Kernel& kernel);

}  // namespace sinter::ir
