// A schedule in words, as `explain` prints it and as an expert writes it. docs/tuning.md has the grammar.
#pragma once

#include "ir/schedule.hpp"

#include <string>
#include <string_view>

namespace sinter::ir {

// It says all but what follows from the target or from the kernel.
std::string to_string(const Schedule& schedule, const Kernel& kernel);

// What follows from the target is taken from `usual`, its own choice for the kernel. Throws ValueError for
// words that make no sense. The schedule has yet to be checked.
Schedule parse_schedule(std::string_view text, const Kernel& kernel, const Schedule& usual);

// a, b, c, ...
std::string axis_name(int axis);

}  // namespace sinter::ir
