#pragma once

#include "backends/cpu/interpreter.hpp"

namespace test {

// Runs a whole launch on this thread, and then throws its first fault, if any.
inline void interpret(const sinter::ir::Loops& loops, std::span<const std::uint64_t> words,
                      std::int64_t blocks) {
  const sinter::runtime::Fault fault = sinter::cpu::interpreted_program(loops)->run(words, 0, blocks);
  if (fault.kind != 0) sinter::runtime::raise(fault);
}

}  // namespace test
