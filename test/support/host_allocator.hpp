// An Allocator that keeps count of what it has lent.
#pragma once

#include <sinter/context.hpp>

#include <atomic>
#include <cstdlib>

namespace test {

struct CountingAllocator : sinter::Allocator {
  void* allocate(std::int64_t bytes, sinter::Device device, CUstream_st* stream) final {
    void* const memory = obtain(bytes, device, stream);
    if (memory == nullptr) return nullptr;
    ++allocations;
    bytes_lent += bytes;
    return memory;
  }
  void deallocate(void* memory, std::int64_t bytes, sinter::Device /*device*/,
                  CUstream_st* stream) noexcept final {
    bytes_lent -= bytes;
    release(memory, stream);
  }

  virtual void* obtain(std::int64_t bytes, sinter::Device /*device*/, CUstream_st* /*stream*/) {
    return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
  }
  virtual void release(void* memory, CUstream_st* /*stream*/) { std::free(memory); }

  std::atomic<int> allocations = 0;
  std::atomic<std::int64_t> bytes_lent = 0;
};

}  // namespace test
