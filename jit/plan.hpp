// A design with its kernels compiled: all that it takes to run a graph again.
#pragma once

#include "jit/design.hpp"

#include <memory>
#include <span>
#include <vector>

namespace sinter::runtime {

class Draft;

using Words = SmallVector<std::uint64_t, 32>;
using TrialLog = decltype(Options::trial_log);

inline std::uint64_t word_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

struct Script {
  // Its words are those of its slots, the first few of them moved by `offsets`, and then its numbers.
  struct Step {
    std::shared_ptr<const Executable> kernel;
    std::int64_t blocks;
    std::vector<int> slots;
    std::vector<std::int64_t> offsets;
    std::vector<std::uint64_t> numbers;
  };

  Slots slots;
  std::vector<Step> steps;
};

class Plan {
 public:
  explicit Plan(Script script) : usual_(std::move(script)) {}
  Plan(const ir::Graph& graph, int arguments, const Target& target, const Settings& settings,
       const Workers& workers);

  // Takes the argument words, and gives memory for each output that is not written in place. All memory is
  // allocated before anything runs, so running out of it changes nothing. The last two serve the run that
  // tunes the plan.
  std::vector<Allocation> run(Queue& queue, Words& words, const Workers& workers,
                              const TrialLog& trial_log) const;

 private:
  struct Tuning;

  Script compile(Draft& draft, const Workers& workers) const;
  const Script& tuned(Queue& queue, const Words& words, const Workers& workers,
                      const TrialLog& trial_log) const;

  DiskCache* disk_ = nullptr;
  Script usual_;
  std::shared_ptr<Tuning> tuning_;  // null if there is nothing to tune
};

}  // namespace sinter::runtime
