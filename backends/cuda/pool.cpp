#include "backends/cuda/pool.hpp"

#include <utility>

namespace sinter::cuda {

Pool::Pool(const PrimaryContext& context, int ordinal, std::size_t capacity,
           std::optional<std::int64_t> limit)
    : context_(context), capacity_(capacity) {
  const PrimaryContext::Scope scope(context_);
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = ordinal;
  driver().cuMemPoolCreate(&pool_, &properties);
  // Otherwise the driver may make one stream wait for another, in order to reuse what that one has freed.
  int allowed = 0;
  driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &allowed);
  set_limit(limit);
}

void* Pool::allocate(std::int64_t bytes, Device /*device*/, CUstream stream) {
  if (std::cmp_greater(bytes, capacity_)) return nullptr;
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAllocFromPoolAsync.unchecked(&address, bytes, pool_, stream);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  driver().cuMemAllocFromPoolAsync.check(result);
  count_in_use(bytes);
  return reinterpret_cast<void*>(address);
}

// It fails only if the context is lost, and the memory with it.
void Pool::deallocate(void* memory, std::int64_t bytes, Device /*device*/, CUstream stream) noexcept {
  driver().cuMemFreeAsync.unchecked(device_address(memory), stream);
  count_in_use(-bytes);
}

void Pool::set_limit(std::optional<std::int64_t> bytes) {
  const PrimaryContext::Scope scope(context_);
  const std::scoped_lock lock(mutex_);
  limit_ = bytes.value_or(capacity_ / 8);
  set_release_threshold();
  driver().cuMemPoolTrimTo(pool_, release_threshold_);
}

void Pool::empty() { driver().cuMemPoolTrimTo(pool_, 0); }

void Pool::count_in_use(std::int64_t change) {
  const std::scoped_lock lock(mutex_);
  bytes_in_use_ += change;
  set_release_threshold();
}

// At each synchronisation the driver shrinks the pool to this threshold, which counts memory in use too. Were
// it the limit alone, a host with more than that in use would have every temporary mapped afresh, which takes
// milliseconds.
void Pool::set_release_threshold() {
  constexpr std::uint64_t step = 32 << 20;  // spares small allocations the call
  cuuint64_t threshold = limit_ + (bytes_in_use_ / step * step);
  if (std::exchange(release_threshold_, threshold) == threshold) return;
  driver().cuMemPoolSetAttribute.unchecked(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
}

}  // namespace sinter::cuda
