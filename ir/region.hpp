// The elements of an array that strides reach, and how two such sets lie to each other.
#pragma once

#include "ir/index.hpp"

#include <optional>

namespace sinter::ir {

using Extents = SmallVector<std::int64_t, 3>;

Extents row_major(const Extents& extents);

struct Region {
  std::int64_t offset;
  Extents extents;
  Extents strides;

  Range reach() const;
};

// False for those that lie one after the other, and for columns or blocks of columns that lie side by side.
bool may_overlap(const Region& a, const Region& b);

// Whether two of its points may reach one element.
bool may_repeat(const Region& region);

// If `part` starts where `whole` does and stays inside it, its strides among the row-major points of `whole`.
std::optional<Extents> strides_within(const Region& part, const Region& whole);

}  // namespace sinter::ir
