#include "backends/cuda/recycler.hpp"

#include <atomic>

namespace sinter::cuda {

runtime::Allocation Recycler::find(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.bytes != bytes || entry.memory.use_count() != 1) continue;
    // What the last holder queued comes before what this one will.
    std::atomic_thread_fence(std::memory_order_acquire);
    return entry.memory;
  }
  return nullptr;
}

void Recycler::note(runtime::Allocation memory, std::int64_t bytes) {
  if (bytes > max_bytes) return;
  Entry entry{std::move(memory), bytes};
  const std::scoped_lock lock(mutex_);
  std::swap(entries_[oldest_++ % capacity], entry);
}

void Recycler::forget(const runtime::Allocation& memory) {
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_)
    if (entry.memory == memory) entry = {};
}

void Recycler::clear() {
  std::array<Entry, capacity> dropped;
  const std::scoped_lock lock(mutex_);
  entries_.swap(dropped);
}

}  // namespace sinter::cuda
