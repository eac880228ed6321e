#include "ir/lower/lower.hpp"

#include "ir/lower/walks.hpp"

namespace sinter::ir {

Lowered lower(const Kernel& kernel, const Schedule& schedule) {
  Workbench bench(kernel, schedule);
  Turns turns(bench);
  const auto walk = schedule.has_panels()     ? multiply_panels
                    : schedule.columns_inside ? sweep_columns
                                              : go_along_rows;
  walk(bench, turns);
  // A block's shared memory must outlive its peers' reads.
  if (bench.nest.cluster > 1) bench.builder.effect({.code = Code::cluster_barrier});

  Lowered lowered{std::move(bench.builder).finish(), turns.scalars()};
  lowered.loops.words = static_cast<int>(kernel.buffers.size() + lowered.scalars.size());
  lowered.loops.threads = bench.nest.threads;
  lowered.loops.cluster = bench.nest.cluster;
  lowered.loops.functions = kernel.functions;
  return lowered;
}

}  // namespace sinter::ir
