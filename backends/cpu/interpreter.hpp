// Runs Loops without compiling them: a GPU's as well as a CPU's, so that any schedule can be tested anywhere.
//
// All threads of a cluster take each instruction together. An access that breaks its stated alignment, or
// leaves a scratch or shared buffer, is an InternalError.
#pragma once

#include "backends/cpu/program.hpp"
#include "ir/loops.hpp"

#include <memory>

namespace sinter::cpu {

std::shared_ptr<const Program> interpreted_program(ir::Loops loops);

}  // namespace sinter::cpu
