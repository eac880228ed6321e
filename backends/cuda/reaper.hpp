// Holds what queued work may still use, and lets it go once that work is over. It has no thread of its own,
// so that happens during later calls.
#pragma once

#include "backends/cuda/stream.hpp"

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

namespace sinter::cuda {

using Streams = std::vector<std::shared_ptr<Stream>>;

// A release may run the host's deleters and come back here, so none runs or dies under the lock.
class Reaper {
 public:
  using Release = std::function<void()>;

  // Has `release` called after what the streams have queued so far. It makes no driver call.
  void defer(Streams streams, Release release);

  // The rest need a Scope, and never wait.

  // The same, but at once if the streams are idle.
  void release_after(Streams streams, Release release);
  // Releases what is due, but stops at the first that is not, so that it costs little however many wait.
  // Whatever makes something that may end up here calls this, so that nothing piles up.
  void poll();
  // Releases all that is due.
  void sweep();

 private:
  struct Entry {
    Streams unfenced;
    std::vector<std::shared_ptr<Fence>> fences;
    Release release;

    bool is_due();
  };

  void add(Entry entry);
  bool settle(Entry entry);
  bool settle_next();

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::atomic<std::size_t> size_ = 0;  // spares a warm call the lock
};

}  // namespace sinter::cuda
