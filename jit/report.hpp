// What `explain` and a schedule callback are told of a kernel.
#pragma once

#include "ir/fusion.hpp"
#include "ir/stage.hpp"

#include <sinter/explain.hpp>

namespace sinter::runtime {

// Neither has the bytes or the schedule yet.
KernelReport report_of(const ir::Graph& graph, const ir::FusedKernel& fused);
KernelReport report_of(const ir::Stage& stage, const KernelReport& original);

void count_bytes(const ir::Kernel& kernel, KernelReport& report);

}  // namespace sinter::runtime
