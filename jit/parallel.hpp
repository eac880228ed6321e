#pragma once

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstddef>

namespace sinter::runtime {

// Isolated, or this thread could take up one of the host's tasks that waits for the very work in hand.
template <class Work>
void in_parallel(std::size_t count, const Work& work) {
  if (count == 1) work(0);
  if (count > 1) tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::size_t{0}, count, work); });
}

}  // namespace sinter::runtime
