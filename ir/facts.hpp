// What is known about a value before it is computed. That decides which indices must be wrapped or checked,
// and which need not be computed at all, as they are only another way to write strides.
#pragma once

#include "ir/kernel.hpp"
#include "ir/ranges.hpp"

#include <optional>
#include <span>
#include <vector>

namespace sinter::ir {

// Sums and products of forms within this cannot overflow unseen.
inline constexpr Range modest{-(std::int64_t{1} << 52), std::int64_t{1} << 52};

struct Fact {
  struct Bound {
    ValueId value;
    Range range;
  };

  ValueId value;
  Range range;
  // The same number in terms of the kernel's axes, if it follows from arange and constants.
  std::optional<Index> form = {};
  // For a bool, what follows for other values where it is true, and where it is false.
  std::vector<Bound> if_true = {};
  std::vector<Bound> if_false = {};
};

Fact known_as(const IndexPool& indices, ValueId value, const Index& form);

// About `value`, which is `op` of the operands. `source` is the dtype of the last of those.
Fact deduce(IndexPool& indices, ValueId value, Op op, DType source, DType result,
            std::span<const Fact* const> operands);

}  // namespace sinter::ir
