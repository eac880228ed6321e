// What every part of the lowering works with.
#pragma once

#include "ir/lower/memory.hpp"
#include "ir/lower/nest.hpp"

namespace sinter::ir {

struct Workbench {
  Workbench(const Kernel& kernel, const Schedule& schedule)
      : kernel(kernel),
        schedule(schedule),
        indices(builder, schedule.lanes(), schedule.narrow_indices),
        memory(builder, indices, schedule),
        nest(kernel, schedule, builder, indices) {
    for (int word = 0; word < std::ssize(kernel.buffers); ++word)
      memory.add_buffer({Space::global, kernel.buffers[word].dtype, word, kernel.writes(word)},
                        kernel.buffers[word].alignment);
  }
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench() = default;

  const Kernel& kernel;
  const Schedule& schedule;
  LoopBuilder builder;
  LoopIndices indices;
  Memory memory;
  Nest nest;
};

}  // namespace sinter::ir
