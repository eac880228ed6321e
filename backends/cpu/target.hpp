// Turns loops into programs for one instruction set.
#pragma once

#include "backends/cpu/isa.hpp"
#include "jit/backend.hpp"

#include <memory>

namespace sinter::cpu {

std::unique_ptr<runtime::Target> make_target(const Isa& isa);

}  // namespace sinter::cpu
