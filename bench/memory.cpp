// What a call needs beyond its arguments and results. `explain` knows the temporaries but not the scratch
// memory of a CPU's threads, so that is read off the heap.
#include "bench/memory.hpp"

#include <malloc.h>
#include <tbb/task_arena.h>

#include <future>

namespace bench {
namespace {

// Has kernels planned for every core, and runs them on the caller's.
struct CallingThread final : sinter::Executor {
  int concurrency() const override { return tbb::this_task_arena::max_concurrency(); }
  void parallel_for(std::int64_t count,
                    const std::function<void(std::int64_t, std::int64_t)>& work) override {
    work(0, count);
  }
};

std::int64_t heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

std::int64_t scratch_bytes(const Subject& subject, const Tensors& arguments) {
  const sinter::Context context({.executor = std::make_shared<CallingThread>()});
  const auto growth_of_heap = [&] {
    const sinter::ContextScope scope(context);
    const std::int64_t before = heap_bytes();
    subject.function(arguments);
    return heap_bytes() - before;
  };
  growth_of_heap();  // Plans, and fills the pool of results. A new thread then lacks only its scratch.
  return std::async(std::launch::async, growth_of_heap).get() * context.options().executor->concurrency();
}

}  // namespace

std::int64_t extra_bytes(const Subject& subject, const Tensors& arguments) {
  const std::int64_t temporaries = subject.function.explain(arguments).temporary_bytes;
  return temporaries + (subject.device == sinter::Device::cpu() ? scratch_bytes(subject, arguments) : 0);
}

}  // namespace bench
