// What a schedule may ask of a CPU.
#pragma once

#include "ir/limits.hpp"

namespace sinter::cpu {

// Each thread keeps its scratch memory for as long as it lives.
inline constexpr ir::Limits limits{.lanes = 64, .scratch_bytes = 64 << 20, .code = 1 << 18};

}  // namespace sinter::cpu
