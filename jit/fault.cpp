#include "jit/fault.hpp"

#include <fmt/format.h>

namespace sinter::runtime {

void raise(const Fault& fault) {
  ensure(fault.kind > 0 && fault.kind < std::ssize(ir::fault_names), "a kernel reported an unknown fault");
  const auto kind = static_cast<ir::FaultKind>(fault.kind);
  if (kind == ir::FaultKind::division_by_zero)
    throw ValueError(fmt::format("{}: {} was divided by zero", name_of(kind), fault.value));
  throw IndexError(fmt::format("{}: index {} is out of range for an axis of size {}", name_of(kind),
                               fault.value, fault.limit));
}

}  // namespace sinter::runtime
