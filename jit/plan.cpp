#include "jit/plan.hpp"

#include "jit/counters.hpp"
#include "jit/kernel_cache.hpp"
#include "jit/log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace sinter::runtime {

Plan::Plan(const ir::Graph& graph, int arguments, const Target& target, Settings settings,
           const Workers& workers) {
  Design designed = design(graph, arguments, target, settings);
  ++counters.plans;
  log(LogLevel::info, "planned {} nodes as {} kernels for {}", graph.size(), designed.kernels.size(),
      target.name());

  std::vector<const ir::Loops*> loops;
  for (const KernelDesign& kernel : designed.kernels) {
    log(LogLevel::debug, "kernel of {}: {}", fmt::join(kernel.report.operators, " "), kernel.report.schedule);
    loops.push_back(&kernel.loops);
  }
  std::vector<Binary> binaries = kernel_cache().find_or_compile(target, loops, workers);
  for (std::size_t k = 0; k < binaries.size(); ++k)
    steps_.push_back({std::move(binaries[k].executable), designed.kernels[k].blocks,
                      std::move(designed.kernels[k].slots), std::move(binaries[k].literals)});
  slots_ = std::move(designed.slots);
}

std::vector<Allocation> Plan::run(Queue& queue, Words& words) const {
  std::vector<Allocation> outputs;
  for (const std::int64_t bytes : slots_.output_bytes)
    words.push_back(bytes == 0 ? 0 : word_of(outputs.emplace_back(queue.allocate(bytes)).get()));
  const Allocation temporaries =
      slots_.temporary_bytes == 0 ? nullptr : queue.allocate(slots_.temporary_bytes);
  for (const std::int64_t offset : slots_.temporary_offsets)
    words.push_back(word_of(temporaries.get()) + offset);

  counters.launches.fetch_add(std::ssize(steps_), std::memory_order_relaxed);
  for (const Step& step : steps_) {
    Words arguments;
    for (const int slot : step.slots) arguments.push_back(words[slot]);
    for (const std::uint64_t literal : step.literals) arguments.push_back(literal);
    queue.launch(*step.kernel, arguments, step.blocks);
  }
  return outputs;
}

}  // namespace sinter::runtime
