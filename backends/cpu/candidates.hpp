// The schedules that the tuner tries on a CPU.
#pragma once

#include "ir/schedule.hpp"

namespace sinter::cpu {

std::vector<ir::Schedule> candidates(const ir::Kernel& kernel, const ir::Schedule& around);

}  // namespace sinter::cpu
