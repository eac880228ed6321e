#include "jit/fault.hpp"

#include <fmt/format.h>

namespace sinter::runtime {

void raise(const Fault& fault) {
  switch (static_cast<ir::FaultKind>(fault.kind)) {
    case ir::FaultKind::division_by_zero:
      throw ValueError(fmt::format("integer division or remainder: {} was divided by zero", fault.value));
    case ir::FaultKind::none: break;
  }
  internal_error("a kernel reported an unknown fault");
}

}  // namespace sinter::runtime
