#include "backends/cuda/reaper.hpp"

#include <utility>

namespace sinter::cuda {

// A stream that is being captured gets its fence on a later try. That covers more work, but no less.
bool Reaper::Entry::is_due() {
  std::erase_if(unfenced, [&](const std::shared_ptr<Stream>& stream) {
    std::shared_ptr<Fence> fence = stream->fence();
    if (!fence) return false;
    fences.push_back(std::move(fence));
    return true;
  });
  while (!fences.empty() && fences.back()->has_passed()) fences.pop_back();
  return unfenced.empty() && fences.empty();
}

void Reaper::defer(Streams streams, Release release) { add({std::move(streams), {}, std::move(release)}); }

void Reaper::release_after(Streams streams, Release release) {
  settle({std::move(streams), {}, std::move(release)});
}

void Reaper::poll() {
  while (size_ > 0 && settle_next()) {
  }
}

void Reaper::sweep() {
  if (size_ == 0) return;
  std::unique_lock lock(mutex_);
  std::deque<Entry> taken = std::exchange(entries_, {});
  size_ = 0;
  lock.unlock();
  for (Entry& entry : taken) settle(std::move(entry));
}

void Reaper::add(Entry entry) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back(std::move(entry));
  size_ = entries_.size();
}

// What is not due goes to the back, so that one slow stream holds up nothing else.
bool Reaper::settle(Entry entry) {
  if (!entry.is_due()) {
    add(std::move(entry));
    return false;
  }
  entry.release();
  return true;
}

bool Reaper::settle_next() {
  std::unique_lock lock(mutex_);
  if (entries_.empty()) return false;
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  size_ = entries_.size();
  lock.unlock();
  return settle(std::move(entry));
}

}  // namespace sinter::cuda
