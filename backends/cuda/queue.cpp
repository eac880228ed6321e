#include "backends/cuda/queue.hpp"

#include "backends/cuda/block.hpp"
#include "backends/cuda/capture.hpp"
#include "backends/cuda/executable.hpp"
#include "jit/allocator.hpp"
#include "jit/fault.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>

namespace sinter::cuda {
namespace {

using Scope = PrimaryContext::Scope;

class StreamLease {
 public:
  StreamLease(Gpu& gpu, CUstream handle)
      : gpu_(gpu), stream_(gpu.open_stream(handle != nullptr ? handle : CU_STREAM_LEGACY)) {}
  StreamLease(const StreamLease&) = delete;
  StreamLease& operator=(const StreamLease&) = delete;
  ~StreamLease() { gpu_.close_stream(stream_); }

  const std::shared_ptr<Stream>& get() const { return stream_; }
  Stream* operator->() const { return stream_.get(); }

 private:
  Gpu& gpu_;
  std::shared_ptr<Stream> stream_;
};

// It needs a Scope for as long as it lives.
class Timestamp {
 public:
  Timestamp() { driver().cuEventCreate(&event_, CU_EVENT_DEFAULT); }
  Timestamp(const Timestamp&) = delete;
  Timestamp& operator=(const Timestamp&) = delete;
  ~Timestamp() { driver().cuEventDestroy.unchecked(event_); }

  void record(CUstream stream) const { driver().cuEventRecord(event_, stream); }
  double seconds_since(const Timestamp& earlier) const {
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, earlier.event_, event_);
    return milliseconds * 1e-3;
  }

 private:
  CUevent event_ = nullptr;
};

class Queue final : public runtime::Queue {
 public:
  Queue(Gpu& gpu, const runtime::Target& target, const Options& options)
      : gpu_(gpu),
        target_(target),
        host_allocator_(runtime::host_allocator(options, device())),
        stream_(gpu, options.stream) {
    const Scope scope(gpu_.context());
    gpu_.reaper().poll();
    fault_ = new_fault_word();
  }

  const runtime::Target& target() const override { return target_; }
  std::string model() const override { return gpu_.info().name; }

  runtime::Allocation allocate(std::int64_t bytes) override {
    if (bytes == 0) return nullptr;
    const Scope scope(gpu_.context());
    gpu_.reaper().poll();
    const Block::Origin origin{stream_.get(), stream_->begin_work()};
    if (host_allocator_) return allocate_from(host_allocator_, bytes, stream_->handle(), origin);
    if (!origin.recording) return allocate_or_recycle(bytes, origin);

    // A captured allocation would bar the graph from being cloned, nested or launched twice with its results.
    // This has no origin to wait for: the graph holds it until the last launch is over.
    const std::shared_ptr<Capture> capture = capture_of(*origin.recording);
    if (runtime::Allocation memory = capture->reuse(bytes)) return memory;
    runtime::Allocation memory = allocate_from(gpu_.pool(), bytes, gpu_.own_stream(), {});
    capture->keep_for_reuse(memory, bytes);
    driver().cuStreamSynchronize(gpu_.own_stream());
    return memory;
  }

  runtime::Owner adopt(void* memory, runtime::Owner owner) override {
    const Scope scope(gpu_.context());
    gpu_.reaper().poll();
    return Block::make(gpu_, memory, {}, [kept = std::move(owner)](CUstream) {});
  }

  void announce(std::span<const runtime::Owner* const> memories, runtime::Use use) override {
    const Scope scope(gpu_.context());
    const std::optional<Recording> recording = stream_->begin_work();
    for (const runtime::Owner* memory : memories) {
      Block& block = Block::of(*memory);
      // The host orders a graph's launches, and its allocator answers for what it gave in this capture.
      if (!recording) {
        block.use_on(stream_.get(), use);
      } else if (!block.comes_from(*stream_.get(), *recording)) {
        capture_of(*recording)->keep(*memory);
      }
    }
  }

  void launch(const runtime::Executable& kernel, std::span<const std::uint64_t> words,
              std::int64_t blocks) override {
    const Scope scope(gpu_.context());
    const std::optional<Recording> recording = stream_->begin_work();
    static_cast<const Executable&>(kernel).launch(
        {gpu_, *this, stream_->handle(), recording ? capture_of(*recording).get() : nullptr, &fault()}, words,
        blocks);
  }

  bool is_capturing() override {
    const Scope scope(gpu_.context());
    return stream_->begin_work().has_value();
  }

  double time(std::span<const runtime::Launch> launches) override {
    const Scope scope(gpu_.context());
    refuse_capture("tuning");
    const runtime::Allocation unheard = new_fault_word();
    const Timestamp start, stop;
    start.record(stream_->handle());
    for (const auto& [kernel, words, blocks] : launches)
      static_cast<const Executable*>(kernel)->launch(
          {gpu_, *this, stream_->handle(), nullptr, static_cast<runtime::Fault*>(unheard.get())}, words,
          blocks);
    stop.record(stream_->handle());
    wait();
    return stop.seconds_since(start);
  }

  void upload(void* to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Scope scope(gpu_.context());
    refuse_capture("copying from the host");
    driver().cuMemcpyHtoDAsync(device_address(to), from, bytes, stream_->handle());
    // If the GPU can reach `from`, it is read only when the copy runs.
    wait();
  }

  void download(void* to, const void* from, std::int64_t bytes) override {
    const Scope scope(gpu_.context());
    refuse_capture("copying to the host");
    if (bytes != 0) driver().cuMemcpyDtoHAsync(to, device_address(from), bytes, stream_->handle());
    wait();
    check();
  }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Scope scope(gpu_.context());
    stream_->begin_work();
    driver().cuMemcpyDtoDAsync(device_address(to), device_address(from), bytes, stream_->handle());
  }

  void synchronize() override {
    const Scope scope(gpu_.context());
    refuse_capture("synchronize");
    wait();
    check();
  }

  // A kernel claims the fault by making its kind negative, fills it in, and sets the kind last. From then on
  // no kernel writes to it until the kind is cleared here.
  void check() override {
    gpu_.context().require_alive();
    const std::scoped_lock lock(mutex_);
    const std::atomic_ref kind(fault().kind);
    if (kind.load(std::memory_order_acquire) <= 0) return;
    const runtime::Fault reported = fault();
    kind.store(0, std::memory_order_release);
    runtime::raise(reported);
  }

 private:
  Device device() const { return Device::cuda(gpu_.info().ordinal); }
  runtime::Fault& fault() const { return *static_cast<runtime::Fault*>(fault_.get()); }

  runtime::Allocation new_fault_word() {
    runtime::Fault* const word = gpu_.take_fault_word();
    runtime::Allocation block =
        Block::make(gpu_, word, {}, [&gpu = gpu_, word](CUstream) { gpu.return_fault_word(word); });
    Block::of(block).use_on(stream_.get(), runtime::Use::write);
    return block;
  }

  runtime::Allocation allocate_or_recycle(std::int64_t bytes, const Block::Origin& origin) {
    Recycler& recycler = stream_->recycler();
    runtime::Allocation memory = recycler.find(bytes);
    if (memory && Block::of(memory).is_only_used_on(*origin.stream)) return memory;
    if (memory) recycler.forget(memory);
    memory = allocate_from(gpu_.pool(), bytes, stream_->handle(), origin);
    if (gpu_.pool()->limit() >= 2 * std::int64_t{Recycler::capacity} * Recycler::max_bytes)
      recycler.note(memory, bytes);
    return memory;
  }

  runtime::Allocation allocate_from(std::shared_ptr<Allocator> allocator, std::int64_t bytes, CUstream stream,
                                    const Block::Origin& origin) {
    void* memory = runtime::try_allocate(*allocator, bytes, device(), stream);
    if (memory == nullptr) {
      gpu_.release_unused();
      memory = runtime::try_allocate(*allocator, bytes, device(), stream);
    }
    if (memory == nullptr) runtime::throw_out_of_memory(bytes, device());
    return Block::make(gpu_, memory, origin,
                       [allocator = std::move(allocator), memory, bytes, device = device()](CUstream on) {
                         allocator->deallocate(memory, bytes, device, on);
                       });
  }

  std::shared_ptr<Capture> capture_of(const Recording& recording) {
    const Scope scope(gpu_.context());
    const std::scoped_lock lock(mutex_);
    if (recording.id != capture_id_ || capture_.expired()) {
      const std::shared_ptr<Capture> capture = Capture::attach(recording.graph, gpu_.reaper());
      capture->keep(fault_);
      capture_ = capture;
      capture_id_ = recording.id;
    }
    return capture_.lock();
  }

  // The driver would refuse too, but only after spoiling the capture.
  void refuse_capture(std::string_view what) {
    if (stream_->begin_work())
      throw DeviceError(fmt::format("{}: {} waits for the context's stream, but that is being captured",
                                    to_string(device()), what));
  }

  void wait() {
    driver().cuStreamSynchronize(stream_->handle());
    gpu_.reaper().sweep();
  }

  Gpu& gpu_;
  const runtime::Target& target_;
  std::shared_ptr<Allocator> host_allocator_;
  runtime::Allocation fault_;  // dies after the stream has closed, and so shares its last fence
  StreamLease stream_;

  std::mutex mutex_;  // for the fault, and for the latest capture
  std::weak_ptr<Capture> capture_;
  cuuint64_t capture_id_ = 0;
};

}  // namespace

std::unique_ptr<runtime::Queue> make_queue(Gpu& gpu, const runtime::Target& target, const Options& options) {
  return std::make_unique<Queue>(gpu, target, options);
}

}  // namespace sinter::cuda
