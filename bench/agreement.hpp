// The check that comes before any timing. It needs only sinter, so tests use it too.
#pragma once

#include "bench/workloads.hpp"

namespace bench {

// Throws unless the results differ by no more than rounding.
void require_agreement(const Tensors& fused, const Tensors& others, const char* other_name);

// The function's results, which are required to agree with those of one kernel for each operator.
Tensors checked_results(const sinter::Function<Tensors(Tensors)>& function, const Tensors& arguments);

}  // namespace bench
