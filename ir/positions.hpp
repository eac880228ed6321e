// From a user's index to a position on its axis, with no wrap or check that is known to be needless.
#pragma once

#include "ir/facts.hpp"
#include "ir/graph.hpp"

#include <optional>

namespace sinter::ir {

struct IndexHandling {
  FaultKind operation;
  std::int64_t extent;
  bool wraps;
  bool checked;
  bool direct;

  // For code that does both.
  IndexHandling& operator|=(const IndexHandling& other) {
    wraps |= other.wraps;
    checked |= other.checked;
    direct &= other.direct;
    return *this;
  }
};

struct Position {
  // Always on the axis: zero where the check fails.
  Index index;
  std::optional<Check> check;
  IndexHandling handling;
};

Position position_of(Kernel& kernel, const Fact& index, const IndexedAxis& axis, bool may_be_direct);

}  // namespace sinter::ir
