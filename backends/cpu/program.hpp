// What the CPU's queue runs: machine code or interpreted loops.
#pragma once

#include "jit/backend.hpp"
#include "jit/fault.hpp"

#include <cstdint>
#include <span>

namespace sinter::cpu {

class Program : public runtime::Executable {
 public:
  // Runs the blocks from `begin` up to `end` on this thread, and returns their first fault.
  virtual runtime::Fault run(std::span<const std::uint64_t> words, std::int64_t begin,
                             std::int64_t end) const = 0;
};

}  // namespace sinter::cpu
