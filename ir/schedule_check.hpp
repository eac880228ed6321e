// The rules that a schedule must follow for its loops to give the kernel's answer. A back end's own choice
// follows them by construction; one from a person or from the tuner is checked.
#pragma once

#include "ir/limits.hpp"
#include "ir/loops.hpp"
#include "ir/schedule.hpp"

namespace sinter::ir {

// Throws a ValueError that names the rule that is broken.
void check(const Schedule& schedule, const Kernel& kernel, const Limits& limits);
bool is_legal(const Schedule& schedule, const Kernel& kernel, const Limits& limits);
// The same for what only lowering shows: how much memory a block takes.
void check(const Loops& loops, const Limits& limits);

}  // namespace sinter::ir
