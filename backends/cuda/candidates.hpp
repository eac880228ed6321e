// The schedules that the tuner tries on a GPU.
#pragma once

#include "ir/schedule.hpp"

namespace sinter::cuda {

// `architecture` is 90 for sm_90.
std::vector<ir::Schedule> candidates(const ir::Kernel& kernel, const ir::Schedule& around, int architecture);

}  // namespace sinter::cuda
