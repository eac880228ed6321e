// The CPU's floor: a copy far larger than the caches, on the threads that sinter uses.
#include "bench/suites.hpp"
#include "bench/timing.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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

const std::pair<Buffer, Buffer>& buffers() {
  static const std::pair<Buffer, Buffer> both;
  return both;
}

#ifdef __SSE2__
// memcpy bypasses the cache only past a size that glibc derives from the machine, and short of that it can
// run at half the speed. The floor is the faster of the two.
void* streaming_copy(void* to, const void* from, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes / sizeof(__m128i); ++i)
    _mm_stream_si128(static_cast<__m128i*>(to) + i, _mm_load_si128(static_cast<const __m128i*>(from) + i));
  _mm_sfence();
  return to;
}
#endif

template <auto Copy>
void time_copy(benchmark::State& state) {
  const Buffer &source = buffers().first, &target = buffers().second;
  const int threads = tbb::this_task_arena::max_concurrency();
  const std::size_t share = copy_bytes / threads / 4096 * 4096;
  const auto copy_share = [&](int i) { Copy(target.data() + i * share, source.data() + i * share, share); };
  const auto copy = [&] { tbb::parallel_for(0, threads, copy_share, tbb::static_partitioner()); };
  time_work(state, copy, [] {});
  state.counters["bytes"] = 2.0 * share * threads;
}

}  // namespace

void add_cpu_baselines() {
  add(sinter::Device::cpu(), "copy/memcpy", time_copy<std::memcpy>, 0.01);
#ifdef __SSE2__
  add(sinter::Device::cpu(), "copy/streaming", time_copy<streaming_copy>, 0.01);
#endif
}

}  // namespace bench
