// A design with its kernels compiled: all that it takes to run a graph again.
#pragma once

#include "jit/design.hpp"

#include <memory>
#include <span>
#include <vector>

namespace sinter::runtime {

using Words = SmallVector<std::uint64_t, 32>;

inline std::uint64_t word_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

class Plan {
 public:
  Plan(const ir::Graph& graph, int arguments, const Target& target, Settings settings,
       const Workers& workers);

  // Takes the argument words, and gives memory for each output that is not written in place. All memory is
  // allocated before anything runs, so running out of it changes nothing.
  std::vector<Allocation> run(Queue& queue, Words& words) const;

 private:
  struct Step {
    std::shared_ptr<const Executable> kernel;
    std::int64_t blocks;
    std::vector<int> slots;
    std::vector<std::uint64_t> literals;  // the words that follow those from slots
  };

  Slots slots_;
  std::vector<Step> steps_;
};

}  // namespace sinter::runtime
