// The CPU's floor: a copy far larger than the caches, on the threads that sinter uses.
#include "bench/suites.hpp"
#include "bench/timing.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstring>

namespace bench {
namespace {

constexpr std::size_t copy_bytes = std::size_t{256} << 20;

// It is sinter's memory, so that it has the same page size as the workloads' tensors.
class Buffer {
 public:
  // Pages that were never written would all read from one cached page of zeros.
  Buffer() { std::memset(data(), 1, copy_bytes); }

  std::uint8_t* data() const { return const_cast<std::uint8_t*>(tensor_.data<std::uint8_t>()); }

 private:
  sinter::Tensor tensor_ = sinter::empty({copy_bytes}, sinter::DType::uint8);
};

void time_copy(benchmark::State& state) {
  const Buffer source, target;
  const int threads = tbb::this_task_arena::max_concurrency();
  const std::size_t share = copy_bytes / threads / 4096 * 4096;
  const auto copy_share = [&](int i) {
    std::memcpy(target.data() + i * share, source.data() + i * share, share);
  };
  const auto copy = [&] { tbb::parallel_for(0, threads, copy_share, tbb::static_partitioner()); };
  copy();
  time_work(state, copy, [] {});
  state.counters["bytes"] = 2.0 * share * threads;
}

}  // namespace

void add_cpu_baselines() { add(sinter::Device::cpu(), "copy", time_copy, 0.1); }

}  // namespace bench
