// How a kernel says that an element was bad.
#pragma once

#include "ir/loops.hpp"

#include <cstdint>

namespace sinter::runtime {

// Kernels write this layout. The first to change `kind` from none fills in the rest.
struct Fault {
  std::int64_t kind = 0;  // an ir::FaultKind
  std::int64_t value = 0;
  std::int64_t limit = 0;
};

// Throws the error that a reported fault stands for.
[[noreturn]] void raise(const Fault& fault);

}  // namespace sinter::runtime
