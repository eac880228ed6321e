#include "backends/cuda/gpu.hpp"

#include "jit/log.hpp"

#include <fmt/format.h>

#include <array>
#include <new>

namespace sinter::cuda {
namespace {

constexpr int fault_words_per_mapping = 1024;

int count_gpus() {
  const CUresult result = driver().cuInit.unchecked(0);
  if (result == CUDA_ERROR_NO_DEVICE) return 0;
  driver().cuInit.check(result);
  int count = 0;
  driver().cuDeviceGetCount(&count);
  return count;
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, attribute, device);
  return value;
}

}  // namespace

GpuInfo find_gpu(int ordinal) {
  const int count = count_gpus();
  if (count == 0) throw DeviceError(fmt::format("cuda:{}: the NVIDIA driver finds no GPU", ordinal));
  if (ordinal < 0 || ordinal >= count) {
    throw DeviceError(
        fmt::format("cuda:{}: no such GPU: the ordinal must be from 0 to {}", ordinal, count - 1));
  }
  GpuInfo info{.ordinal = ordinal};
  driver().cuDeviceGet(&info.device, ordinal);
  if (attribute_of(info.device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) {
    throw DeviceError(fmt::format("cuda:{}: the GPU does not support stream-ordered memory pools", ordinal));
  }
  info.architecture = 10 * attribute_of(info.device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute_of(info.device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info.multiprocessors = attribute_of(info.device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  driver().cuDeviceTotalMem(&info.memory_bytes, info.device);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, info.device);
  info.name = name.data();
  return info;
}

void require_driver_support(int generation) {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  if (version / 1000 >= generation) return;
  throw DeviceError(
      fmt::format("cuda: the NVIDIA driver supports CUDA {}, and cannot run kernels from NVRTC {}",
                  version / 1000, generation));
}

Gpu::Gpu(const GpuInfo& info, std::optional<std::int64_t> pool_limit)
    : info_(info),
      context_(info.device, info.ordinal),
      pool_(std::make_shared<Pool>(context_, info.ordinal, info.memory_bytes, pool_limit)) {
  const PrimaryContext::Scope scope(context_);
  driver().cuStreamCreate(&own_stream_, CU_STREAM_NON_BLOCKING);
  open_stream(CU_STREAM_LEGACY);  // for good, since the host cannot destroy it
  runtime::log(LogLevel::info, "started cuda:{}: sm_{} with {} MiB", info.ordinal, info.architecture,
               info.memory_bytes >> 20);
}

std::shared_ptr<Stream> Gpu::open_stream(CUstream handle) {
  if (handle == CU_STREAM_PER_THREAD)
    throw DeviceError(fmt::format(
        "cuda:{}: the context's stream must be the same on every thread, but it is cudaStreamPerThread",
        info_.ordinal));
  // Even asking about the legacy stream would spoil a blocking stream's capture.
  if (handle != CU_STREAM_LEGACY && !context_.owns(handle))
    throw DeviceError(fmt::format(
        "cuda:{}: the context's stream must belong to this GPU's primary context, but {} is another's",
        info_.ordinal, fmt::ptr(handle)));
  const std::scoped_lock lock(mutex_);
  OpenStream& open = open_streams_[handle];
  if (!open.stream)
    open.stream = *unfinished_streams_.insert(std::make_shared<Stream>(context_, handle)).first;
  ++open.queues;
  return open.stream;
}

void Gpu::close_stream(const std::shared_ptr<Stream>& stream) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    if (--open_streams_[stream->handle()].queues > 0) return;
    open_streams_.erase(stream->handle());
  }
  context_.if_alive([&] {
    stream->close();
    reaper_.release_after({stream}, [this, stream] {
      const std::scoped_lock lock(mutex_);
      unfinished_streams_.erase(stream);
    });
  });
}

Streams Gpu::unfinished_streams() {
  const std::scoped_lock lock(mutex_);
  return {unfinished_streams_.begin(), unfinished_streams_.end()};
}

runtime::Fault* Gpu::take_fault_word() {
  const std::scoped_lock lock(mutex_);
  if (spare_fault_words_.empty()) {
    void* memory = nullptr;
    driver().cuMemHostAlloc(&memory, fault_words_per_mapping * sizeof(runtime::Fault),
                            CU_MEMHOSTALLOC_DEVICEMAP);
    for (int i = 0; i < fault_words_per_mapping; ++i)
      spare_fault_words_.push_back(static_cast<runtime::Fault*>(memory) + i);
  }
  auto* const word = new (spare_fault_words_.back()) runtime::Fault;
  spare_fault_words_.pop_back();
  return word;
}

void Gpu::return_fault_word(runtime::Fault* word) {
  const std::scoped_lock lock(mutex_);
  spare_fault_words_.push_back(word);
}

void Gpu::retire(CUmodule module) {
  module_reaper_.defer(unfinished_streams(), [module] { driver().cuModuleUnload(module); });
}

void Gpu::clear_recyclers() {
  for (const std::shared_ptr<Stream>& stream : unfinished_streams()) stream->recycler().clear();
}

void Gpu::limit_pool(std::optional<std::int64_t> bytes) {
  clear_recyclers();
  pool_->set_limit(bytes);
}

void Gpu::release_unused() {
  const PrimaryContext::Scope scope(context_);
  const auto wait_for_streams = [&] {
    for (const std::shared_ptr<Stream>& stream : unfinished_streams())
      if (const std::shared_ptr<Fence> fence = stream->fence()) fence->wait();
  };
  clear_recyclers();
  // The first sweep lets go of dead graphs, whose memory is then freed in stream order.
  for (int round = 0; round < 2; ++round) {
    wait_for_streams();
    reaper_.sweep();
  }
  unload_retired();
  driver().cuStreamSynchronize(own_stream_);
  pool_->empty();
}

}  // namespace sinter::cuda
