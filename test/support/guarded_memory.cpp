#include "test/support/guarded_memory.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <vector>

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

namespace test {
namespace {

using Bytes = GuardedMemory::Bytes;

// As a float of any width it is huge or NaN, so an element that nothing wrote shows.
constexpr std::uint8_t filler = 0x7e;
constexpr std::size_t margin = 64;

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

// A block with its margins, as far as its region has them.
Bytes surroundings(Bytes region, Bytes block) {
  return {block.data() - std::min<std::size_t>(margin, block.data() - region.data()),
          std::to_address(block.end()) +
              std::min<std::size_t>(margin, std::to_address(region.end()) - std::to_address(block.end()))};
}

class HostPages final : public GuardedMemory::Pages {
 public:
  Bytes map(std::size_t least_bytes) override {
    const std::size_t bytes = round_up(least_bytes, sysconf(_SC_PAGESIZE));
    void* const all = mmap(nullptr, bytes + 2 * hole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    auto* const first = static_cast<std::uint8_t*>(all) + hole;
    if (all == MAP_FAILED || mprotect(first, bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    return {first, bytes};
  }
  void unmap(Bytes region) override { munmap(region.data() - hole, region.size() + 2 * hole); }
  void copy(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }

 private:
  static constexpr std::size_t hole = 1 << 20;
};

#ifdef CUDA_VERSION
// In two steps, since cuda.h renames most functions to their current version by macro.
#define QUOTED(name) #name
#define DRIVER(name, ...)                                                                           \
  if (reinterpret_cast<decltype(&name)>(dlsym(driver_, QUOTED(name)))(__VA_ARGS__) != CUDA_SUCCESS) \
  throw std::runtime_error(#name " failed")

// Mapping is slow, so regions are kept. All work is on the legacy stream, which orders their uses.
class GpuPages final : public GuardedMemory::Pages {
 public:
  GpuPages() {
    DRIVER(cuInit, 0);
    DRIVER(cuDevicePrimaryCtxRetain, &context_, 0);
    DRIVER(cuMemGetAllocationGranularity, &page_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  }

  Bytes map(std::size_t least_bytes) override {
    const std::size_t bytes = round_up(least_bytes, page_);
    const std::scoped_lock lock(mutex_);
    if (const auto spare = spares_.extract(bytes)) return {spare.mapped(), bytes};
    CUdeviceptr all = 0;
    CUmemGenericAllocationHandle memory = 0;
    const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemAddressReserve, &all, bytes + 2 * page_, 0, 0, 0);
    DRIVER(cuMemCreate, &memory, bytes, &properties_, 0);
    DRIVER(cuMemMap, all + page_, bytes, 0, memory, 0);
    DRIVER(cuMemSetAccess, all + page_, bytes, &access, 1);
    return {std::bit_cast<std::uint8_t*>(all + page_), bytes};
  }

  void unmap(Bytes region) override {
    const std::scoped_lock lock(mutex_);
    spares_.emplace(region.size(), region.data());
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    CUcontext popped = nullptr;
    DRIVER(cuCtxPushCurrent, context_);
    DRIVER(cuMemcpy, std::bit_cast<CUdeviceptr>(to), std::bit_cast<CUdeviceptr>(from), bytes);
    DRIVER(cuCtxPopCurrent, &popped);
  }

 private:
  static CUmemAllocationProp on_first_gpu() {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return properties;
  }

  void* driver_ = dlopen("libcuda.so.1", RTLD_NOW);
  CUcontext context_ = nullptr;
  CUmemAllocationProp properties_ = on_first_gpu();
  std::size_t page_ = 0;
  std::mutex mutex_;
  std::multimap<std::size_t, std::uint8_t*> spares_;
};
#else
using GpuPages = HostPages;  // without the headers, sinter has no GPU either
#endif

template <class Kind>
GuardedMemory::Pages& pages() {
  static auto* const instance = new Kind;
  return *instance;
}

}  // namespace

GuardedMemory::GuardedMemory(sinter::Device device, std::uint64_t seed)
    : device_(device),
      pages_(device == sinter::Device::cpu() ? pages<HostPages>() : pages<GpuPages>()),
      random_(seed) {}

std::uint8_t* GuardedMemory::place(std::size_t bytes, std::size_t alignment) {
  const Bytes region = pages_.map(round_up(bytes, alignment));
  const std::scoped_lock lock(mutex_);
  const Bytes block =
      region.subspan(random_() % 2 == 0 ? 0 : region.size() - round_up(bytes, alignment), bytes);
  const Bytes all = surroundings(region, block);
  pages_.copy(all.data(), std::vector(all.size(), filler).data(), all.size());
  regions_[block.data()] = region;
  return block.data();
}

void* GuardedMemory::allocate(std::int64_t bytes, sinter::Device /*device*/, CUstream_st* /*stream*/) {
  return place(bytes, alignment);
}

void GuardedMemory::deallocate(void* memory, std::int64_t bytes, sinter::Device /*device*/,
                               CUstream_st* /*stream*/) noexcept try {
  const std::scoped_lock lock(mutex_);
  const Bytes region = regions_.extract(memory).mapped();
  const Bytes block(static_cast<std::uint8_t*>(memory), bytes), all = surroundings(region, block);
  for (const Bytes edge : {Bytes(all.data(), block.data()), all.subspan(block.data() - all.data() + bytes)}) {
    std::vector<std::uint8_t> seen(edge.size() + 1, filler);
    pages_.copy(seen.data(), edge.data(), edge.size());
    overruns_ += std::ranges::count(seen, filler) == std::ssize(seen) ? 0 : 1;
  }
  pages_.unmap(region);
} catch (const std::exception&) {
  ++overruns_;  // a GPU that has met a hole refuses all else
}

std::shared_ptr<const std::uint8_t> GuardedMemory::copy_of(std::span<const std::uint8_t> bytes) {
  std::uint8_t* const block = place(bytes.size(), 1);
  pages_.copy(block, bytes.data(), bytes.size());
  return {block, [self = shared_from_this(), block, size = std::ssize(bytes)](const std::uint8_t*) {
            self->deallocate(block, size, self->device_, nullptr);
          }};
}

}  // namespace test
