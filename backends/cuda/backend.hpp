#pragma once

#include "jit/backend.hpp"

namespace sinter::cuda {

runtime::Backend& backend();

}  // namespace sinter::cuda
