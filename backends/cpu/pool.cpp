#include "backends/cpu/pool.hpp"

#include "jit/allocator.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <memory>

namespace sinter::cpu {
namespace {

// Eight sizes to each doubling, so that near sizes share blocks and at most an eighth is wasted.
std::size_t size_class(std::size_t bytes) {
  const auto step =
      std::clamp<std::size_t>(std::bit_floor(bytes) / 8, runtime::allocation_alignment, 16 * huge_page_bytes);
  return (bytes + step - 1) / step * step;
}

// Null if the system refuses.
void* obtain(std::size_t size) {
  if (size < huge_page_bytes) return std::aligned_alloc(runtime::allocation_alignment, size);

  std::size_t room = size + huge_page_bytes;
  void* const mapping = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  void* block = mapping;
  std::align(huge_page_bytes, size, block, room);
  if (block != mapping) munmap(mapping, size + huge_page_bytes - room);
  munmap(static_cast<std::byte*>(block) + size, room - size);
  madvise(block, size, MADV_HUGEPAGE);
  return block;
}

void release(void* block, std::size_t size) {
  if (size < huge_page_bytes) {
    std::free(block);
  } else {
    munmap(block, size);
  }
}

}  // namespace

runtime::Allocation Pool::allocate(std::int64_t bytes) {
  ensure(bytes >= 0, "an allocation has a negative size");
  if (bytes == 0) return nullptr;
  const std::size_t size = size_class(bytes);
  void* block = reuse(size);
  if (block == nullptr) block = obtain(size);
  if (block == nullptr) {
    empty();
    block = obtain(size);
  }
  if (block == nullptr) runtime::throw_out_of_memory(bytes, Device::cpu());
  return {block, [this, size](void* address) { give_back(address, size); }};
}

void Pool::set_limit(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = std::max<std::int64_t>(bytes, 0);
  shrink_to(limit_);
}

void Pool::empty() {
  const std::scoped_lock lock(mutex_);
  shrink_to(0);
}

std::int64_t Pool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<std::int64_t>(idle_bytes_);
}

// The newest block is the likeliest to be in the processor's caches.
void* Pool::reuse(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  const auto found = idle_.find(size);
  if (found == idle_.end() || found->second.empty()) return nullptr;
  void* const address = found->second.back().address;
  found->second.pop_back();
  idle_bytes_ -= size;
  return address;
}

void Pool::give_back(void* address, std::size_t size) noexcept {
  try {
    const std::scoped_lock lock(mutex_);
    if (size > limit_) return release(address, size);
    shrink_to(limit_ - size);
    idle_[size].push_back({address, clock_++});
    idle_bytes_ += size;
  } catch (const std::bad_alloc&) {
    release(address, size);
  }
}

// The caller holds the lock.
void Pool::shrink_to(std::size_t bytes) {
  const auto idle_since = [](const auto& entry) {
    return entry.second.empty() ? std::numeric_limits<std::uint64_t>::max() : entry.second.front().since;
  };
  while (idle_bytes_ > bytes) {
    auto& [size, blocks] = *std::ranges::min_element(idle_, {}, idle_since);
    release(blocks.front().address, size);
    blocks.pop_front();
    idle_bytes_ -= size;
  }
}

}  // namespace sinter::cpu
