#pragma once

#include "jit/backend.hpp"

namespace sinter::cpu {

runtime::Backend& backend();

}  // namespace sinter::cpu
