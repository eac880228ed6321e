#include "backends/cuda/queue.hpp"

#include "backends/cuda/executable.hpp"
#include "jit/fault.hpp"

#include <atomic>
#include <mutex>
#include <new>

namespace sinter::cuda {
namespace {

class Queue final : public runtime::Queue {
 public:
  Queue(Gpu& gpu, const runtime::Target& target) : gpu_(gpu), target_(target) {
    const Gpu::Scope scope(gpu_);
    gpu_.collect_retired();  // so that the faults of past queues cannot pile up
    void* memory = nullptr;
    driver().cuMemHostAlloc(&memory, sizeof(runtime::Fault), CU_MEMHOSTALLOC_DEVICEMAP);
    fault_ = new (memory) runtime::Fault;
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() override {
    gpu_.retire([fault = fault_] { driver().cuMemFreeHost(fault); });
  }

  const runtime::Target& target() const override { return target_; }

  runtime::Allocation allocate(std::int64_t bytes) override { return gpu_.allocate(bytes, stream_); }

  void launch(const runtime::Executable& kernel, std::span<const std::uint64_t> words,
              std::int64_t blocks) override {
    static_cast<const Executable&>(kernel).launch(gpu_, stream_, words, blocks, fault_);
  }

  void upload(void* to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Gpu::Scope scope(gpu_);
    driver().cuMemcpyHtoDAsync(device_address(to), from, bytes, stream_);
    // If the GPU can reach `from`, it is read only when the copy runs.
    driver().cuStreamSynchronize(stream_);
  }

  void download(void* to, const void* from, std::int64_t bytes) override {
    const Gpu::Scope scope(gpu_);
    if (bytes != 0) driver().cuMemcpyDtoHAsync(to, device_address(from), bytes, stream_);
    synchronize();
  }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Gpu::Scope scope(gpu_);
    driver().cuMemcpyDtoDAsync(device_address(to), device_address(from), bytes, stream_);
  }

  void synchronize() override {
    const Gpu::Scope scope(gpu_);
    driver().cuStreamSynchronize(stream_);
    check();
  }

  // A kernel claims the fault by making its kind negative, fills it in, and sets the kind last. From then on
  // no kernel writes to it until the kind is cleared here.
  void check() override {
    const std::scoped_lock lock(fault_mutex_);
    const std::atomic_ref kind(fault_->kind);
    if (kind.load(std::memory_order_acquire) <= 0) return;
    const runtime::Fault fault = *fault_;
    kind.store(0, std::memory_order_release);
    runtime::raise(fault);
  }

 private:
  Gpu& gpu_;
  const runtime::Target& target_;
  CUstream stream_ = CU_STREAM_LEGACY;
  // In host memory that the GPU maps at the same address, so that reading it needs no synchronisation.
  runtime::Fault* fault_ = nullptr;
  std::mutex fault_mutex_;
};

}  // namespace

std::unique_ptr<runtime::Queue> make_queue(Gpu& gpu, const runtime::Target& target) {
  return std::make_unique<Queue>(gpu, target);
}

}  // namespace sinter::cuda
