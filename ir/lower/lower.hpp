// Kernel + schedule = loops, for any device.
#pragma once

#include "ir/kernel.hpp"
#include "ir/loops.hpp"
#include "ir/schedule.hpp"

#include <vector>

namespace sinter::ir {

struct Lowered {
  // Its argument words are the kernel's buffers, in order, then the scalars, and then the numbers.
  Loops loops;
  // The plan's argument word for each scalar.
  std::vector<int> scalars;
  std::vector<std::uint64_t> numbers = {};
};

Lowered lower(const Kernel& kernel, const Schedule& schedule);

}  // namespace sinter::ir
