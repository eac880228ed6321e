#include "jit/plan.hpp"

#include "jit/counters.hpp"
#include "jit/draft.hpp"
#include "jit/kernel_cache.hpp"
#include "jit/log.hpp"
#include "jit/tuner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>
#include <mutex>

namespace sinter::runtime {

struct Plan::Tuning {
  std::atomic<bool> is_done = false;
  std::mutex mutex;
  std::optional<Draft> draft;  // until then
  Script tuned;                // from then on
};

Plan::Plan(const ir::Graph& graph, int arguments, const Target& target, const Settings& settings,
           const Workers& workers)
    : disk_(settings.disk) {
  Draft draft(graph, arguments, target, settings, workers);
  ++counters.plans;
  std::size_t launches = 0;
  for (const Task& task : draft.tasks) launches += task.launches.kernels.size();
  log(LogLevel::info, "planned {} nodes as {} kernels for {}", graph.size(), launches, target.name());

  usual_ = compile(draft, workers);
  // A custom kernel that lists configurations has asked to be tuned.
  for (Task& task : draft.tasks) task.is_settled |= !settings.autotune && !task.call;
  if (std::ranges::all_of(draft.tasks, &Task::is_settled)) return;
  tuning_ = std::make_shared<Tuning>();
  tuning_->draft.emplace(std::move(draft));
}

Script Plan::compile(Draft& draft, const Workers& workers) const {
  Script script{draft.assign_slots(), {}};
  std::vector<const ir::Loops*> loops;
  for (const Task& task : draft.tasks) {
    for (const KernelDesign& kernel : task.launches.kernels) {
      log(LogLevel::debug, "kernel of {}: {}", fmt::join(kernel.report.operators, " "),
          kernel.report.schedule);
      loops.push_back(&kernel.loops);
      script.steps.push_back({nullptr, kernel.blocks, kernel.slots, kernel.offsets, kernel.numbers});
    }
  }
  std::vector<Binary> binaries = kernel_cache().find_or_compile(draft.target, loops, workers, disk_);
  for (std::size_t k = 0; k < binaries.size(); ++k) {
    script.steps[k].kernel = std::move(binaries[k].executable);
    std::ranges::copy(binaries[k].literals, std::back_inserter(script.steps[k].numbers));
  }
  return script;
}

// Other threads wait for the first, so that every run gives the same bits and none disturbs the timing.
const Script& Plan::tuned(Queue& queue, const Words& words, const Workers& workers,
                          const TrialLog& trial_log) const {
  auto& [is_done, mutex, draft, script] = *tuning_;
  if (is_done.load(std::memory_order_acquire)) return script;
  if (queue.is_capturing()) return usual_;

  std::vector<Trial> trials;
  if (const std::scoped_lock lock(mutex); draft) {
    trials = tune(*draft, queue, words, workers, disk_);
    script = compile(*draft, workers);
    draft.reset();
    is_done.store(true, std::memory_order_release);
  }
  // Only now, since the host's callback may run this very plan.
  if (trial_log)
    for (const Trial& trial : trials) trial_log(to_json(trial));
  return script;
}

std::vector<Allocation> Plan::run(Queue& queue, Words& words, const Workers& workers,
                                  const TrialLog& trial_log) const {
  const auto& [slots, steps] = tuning_ ? tuned(queue, words, workers, trial_log) : usual_;
  std::vector<Allocation> outputs;
  for (const std::int64_t bytes : slots.output_bytes)
    words.push_back(bytes == 0 ? 0 : word_of(outputs.emplace_back(queue.allocate(bytes)).get()));
  const Allocation temporaries = slots.temporary_bytes == 0 ? nullptr : queue.allocate(slots.temporary_bytes);
  for (const std::int64_t offset : slots.temporary_offsets)
    words.push_back(word_of(temporaries.get()) + offset);

  counters.launches.fetch_add(std::ssize(steps), std::memory_order_relaxed);
  for (const Script::Step& step : steps) {
    Words arguments;
    for (const int slot : step.slots) arguments.push_back(words[slot]);
    for (std::size_t k = 0; k < step.offsets.size(); ++k) arguments[k] += step.offsets[k];
    for (const std::uint64_t number : step.numbers) arguments.push_back(number);
    queue.launch(*step.kernel, arguments, step.blocks);
  }
  return outputs;
}

}  // namespace sinter::runtime
