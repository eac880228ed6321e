// Loops that differ only in their numbers can share a binary, in which those numbers are arguments. That is
// how batch sizes and changing scalars avoid recompiling, and it cannot change a bit of any result.
#pragma once

#include "ir/loops.hpp"

#include <cstdint>
#include <vector>

namespace sinter::ir {

// One use of a constant.
struct Literal {
  std::uint64_t bits;
  // A loop bound or the like: it costs nothing as an argument, and changes whenever a size does.
  bool is_bound;
};

struct Skeleton {
  Key structure;  // all but the literals
  std::vector<Literal> literals;
};

Skeleton skeleton_of(const Loops& loops);

// The same loops, taking the chosen literals as further argument words, in order.
Loops lift_literals(const Loops& loops, const std::vector<bool>& chosen);

}  // namespace sinter::ir
