// A softmax finds its maximum and then its sum, and a norm its mean and then its variance. Where a pass over
// the row is costly, a combiner with a larger state finds each pair at once.
#pragma once

#include "ir/kernel.hpp"
#include "ir/machine.hpp"

namespace sinter::ir {

// The kernel as it is, unless that pays.
Kernel with_fewer_passes(Kernel kernel, const Machine& machine);

}  // namespace sinter::ir
