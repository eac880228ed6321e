#include "jit/design.hpp"

#include "jit/draft.hpp"

#include <algorithm>

namespace sinter::runtime {

Design design(const ir::Graph& graph, int arguments, const Target& target, const Settings& settings,
              const Workers& workers) {
  Draft draft(graph, arguments, target, settings, workers);
  Design design{draft.assign_slots(), {}};
  for (Task& task : draft.tasks) std::ranges::move(task.launches.kernels, std::back_inserter(design.kernels));
  return design;
}

void describe(const Design& design, const Target& target, const ExplainOptions& options,
              const Workers& workers, Explanation& explanation) {
  explanation.target = target.name();
  explanation.temporary_bytes = std::max(explanation.temporary_bytes, design.slots.temporary_bytes);
  const std::size_t first = explanation.kernels.size();
  for (const KernelDesign& kernel : design.kernels) explanation.kernels.push_back(kernel.report);
  if (!options.source && !options.assembly) return;
  workers.for_each(std::ssize(design.kernels), [&](std::size_t k) {
    KernelReport& report = explanation.kernels[first + k];
    if (design.kernels[k].loops.host_kernel && !target.machine().is_gpu) return;
    if (options.source) report.source = target.source(design.kernels[k].loops);
    if (options.assembly) report.assembly = target.assembly(design.kernels[k].loops);
  });
}

}  // namespace sinter::runtime
