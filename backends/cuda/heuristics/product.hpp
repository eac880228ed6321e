// The ways in which a matrix product can take its factors as matrices.
#pragma once

#include "ir/schedule.hpp"

#include <vector>

namespace sinter::cuda::heuristics {

// Those likely to be fastest come first. There are none if the kernel is no such product. The library may not
// be installed.
std::vector<ir::Schedule> product_schedules(const ir::Kernel& kernel, int architecture);

// Whether a product is so small, or its matrices are, that an ordinary reduction is faster than those.
bool is_better_reduced(const ir::Kernel& product);

}  // namespace sinter::cuda::heuristics
