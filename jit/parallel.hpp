#pragma once

#include "jit/exit.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstddef>

namespace sinter::runtime {

// Isolated, or this thread could take up one of the host's tasks that waits for the very work in hand.
template <class Work>
void in_parallel(std::size_t count, const Work& work) {
  if (count > 1 && !is_exiting())
    return tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::size_t{0}, count, work); });
  for (std::size_t i = 0; i < count; ++i) work(i);
}

}  // namespace sinter::runtime
