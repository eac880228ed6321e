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
  Key definitions;  // of the host's code in it, which mean nothing to another process

  // What loops of one family have in common.
  Key family() const {
    Key key = structure;
    key.insert(key.end(), definitions.begin(), definitions.end());
    return key;
  }
};

// CUDA passes at most 4 KiB of arguments, so no more literals are lifted than leaves this many words.
inline constexpr std::int64_t max_words = 400;

Skeleton skeleton_of(const Loops& loops);

// The same loops, taking the chosen literals as further argument words, in order.
Loops lift_literals(const Loops& loops, const std::vector<bool>& chosen);

}  // namespace sinter::ir
