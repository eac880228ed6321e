// A scatter's points may reach the same element. These are the ways to run one on many threads regardless.
#pragma once

#include "ir/stage.hpp"

namespace sinter::ir {

// How many elements a scatter can reach.
std::int64_t reachable_elements(const Kernel& scatter);

// Whether it runs as other kernels altogether, which have schedules of their own.
bool finds_last_first(const Kernel& kernel, const Schedule& schedule);

// The stages that the schedule calls for, or none if it runs the kernel as it is.
std::vector<Stage> avoid_collisions(const Kernel& scatter, const Schedule& schedule, StageBuffers& buffers);

// What a private copy of a target starts as, and whether an element of one has changed since. For a sum of
// floats that is -0, the only number that leaves every other as it is.
Scalar no_update(Combiner combiner, DType dtype);
Expr was_updated(Combiner combiner, Expr copy);

}  // namespace sinter::ir
