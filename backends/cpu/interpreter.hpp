// Runs Loops without compiling them: a GPU's as well as a CPU's, so that any schedule can be tested anywhere.
//
// All threads of a cluster take each instruction together. An access that breaks its stated alignment, or
// leaves a scratch or shared buffer, is an InternalError.
#pragma once

#include "backends/cpu/program.hpp"
#include "ir/loops.hpp"

#include <cstdint>
#include <memory>
#include <span>

namespace sinter::cpu {

// Runs a whole launch on this thread, and then throws its first fault, if any.
void interpret(const ir::Loops& loops, std::span<const std::uint64_t> words, std::int64_t blocks);

std::shared_ptr<const Program> interpreted_program(ir::Loops loops);

}  // namespace sinter::cpu
