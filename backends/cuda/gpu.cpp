#include "backends/cuda/gpu.hpp"

#include "backends/cuda/compiler.hpp"
#include "jit/log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace sinter::cuda {
namespace {

// Work on this stream waits for the work of every stream that a queue uses.
CUstream fence_stream() { return CU_STREAM_LEGACY; }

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
  driver().cuDeviceTotalMem(&info.memory_bytes, info.device);
  return info;
}

void require_driver_support() {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  if (version / 1000 >= compiler_generation()) return;
  throw DeviceError(
      fmt::format("cuda: the NVIDIA driver supports CUDA {}, and cannot run kernels from NVRTC {}",
                  version / 1000, compiler_generation()));
}

Gpu::Scope::Scope(const Gpu& gpu) {
  CUcontext current = nullptr;
  driver().cuCtxGetCurrent(&current);
  pushed_ = current != gpu.context_;
  if (pushed_) driver().cuCtxPushCurrent(gpu.context_);
}

Gpu::Scope::~Scope() {
  CUcontext popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent.unchecked(&popped);
}

Gpu::Gpu(const GpuInfo& info, std::int64_t pool_limit) : info_(info) {
  driver().cuDevicePrimaryCtxRetain(&context_, info.device);
  const Scope scope(*this);
  // The device's default pool is the host's to tune.
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = info.ordinal;
  driver().cuMemPoolCreate(&pool_, &properties);
  limit_pool(pool_limit);
  runtime::log(LogLevel::info, "started cuda:{}: sm_{} with {} MiB", info.ordinal, info.architecture,
               info.memory_bytes >> 20);
}

runtime::Allocation Gpu::allocate(std::int64_t bytes, CUstream stream) {
  if (bytes == 0) return nullptr;
  const Scope scope(*this);
  const auto size = static_cast<std::size_t>(bytes);
  const auto& allocate_from_pool = driver().cuMemAllocFromPoolAsync;
  CUdeviceptr address = 0;
  CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
  if (size <= info_.memory_bytes) {
    result = allocate_from_pool.unchecked(&address, size, pool_, stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      release_unused();
      result = allocate_from_pool.unchecked(&address, size, pool_, stream);
    }
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw MemoryError(fmt::format("out of memory: cannot allocate {} bytes on cuda:{}, which has {} in all",
                                  bytes, info_.ordinal, info_.memory_bytes));
  }
  allocate_from_pool.check(result);
  runtime::Allocation allocation(reinterpret_cast<void*>(address), [this, bytes, stream](void* pointer) {
    free(device_address(pointer), bytes, stream);
  });
  count_in_use(bytes);
  return allocation;
}

void Gpu::free(CUdeviceptr address, std::int64_t bytes, CUstream stream) noexcept {
  try {
    const Scope scope(*this);
    driver().cuMemFreeAsync(address, stream);
    count_in_use(-bytes);
  } catch (const std::exception& error) {
    // The driver has shut down, or the context is lost. Either way the memory has gone with it.
    runtime::log(LogLevel::debug, "{}", error.what());
  }
}

void Gpu::limit_pool(std::int64_t bytes) {
  const Scope scope(*this);
  const std::scoped_lock lock(pool_mutex_);
  pool_limit_ = std::max<std::int64_t>(bytes, 0);
  set_release_threshold();
  driver().cuMemPoolTrimTo(pool_, release_threshold_);
}

void Gpu::count_in_use(std::int64_t change) {
  const std::scoped_lock lock(pool_mutex_);
  bytes_in_use_ += change;
  set_release_threshold();
}

// At each synchronisation the driver shrinks the pool to this threshold, which counts memory in use too. Were
// it the limit alone, a host with more than that in use would have every temporary mapped afresh, which takes
// milliseconds.
void Gpu::set_release_threshold() {
  constexpr std::uint64_t step = 32 << 20;  // spares small allocations the call
  cuuint64_t threshold = pool_limit_ + (bytes_in_use_ / step * step);
  if (std::exchange(release_threshold_, threshold) == threshold) return;
  driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
}

void Gpu::release_unused() {
  const Scope scope(*this);
  collect_retired();  // sets the fence that the wait then passes
  driver().cuStreamSynchronize(fence_stream());
  collect_retired();
  driver().cuMemPoolTrimTo(pool_, 0);
}

void Gpu::retire(std::function<void()> release) {
  const std::scoped_lock lock(retirement_mutex_);
  retired_.push_back(std::move(release));
}

void Gpu::collect_retired() {
  const std::scoped_lock lock(retirement_mutex_);
  if (!retired_.empty()) {
    CUevent fence = nullptr;
    driver().cuEventCreate(&fence, CU_EVENT_DISABLE_TIMING);
    driver().cuEventRecord(fence, fence_stream());
    fenced_.push_back({fence, std::exchange(retired_, {})});
  }
  while (!fenced_.empty() && driver().cuEventQuery.unchecked(fenced_.front().fence) == CUDA_SUCCESS) {
    const FencedReleases passed = std::move(fenced_.front());
    fenced_.pop_front();
    driver().cuEventDestroy(passed.fence);
    for (const auto& release : passed.releases) release();
  }
}

}  // namespace sinter::cuda
