// A stream as sinter sees it. The handle is the host's, and is valid only while a context has it open;
// tensors may need to know for longer when its work is over.
#pragma once

#include "backends/cuda/primary_context.hpp"
#include "backends/cuda/recycler.hpp"

#include <atomic>
#include <memory>
#include <optional>
#include <shared_mutex>

namespace sinter::cuda {

// A point in a stream's work. Its members need a Scope.
class Fence {
 public:
  // The end of what is queued now.
  Fence(const PrimaryContext& context, CUstream stream);
  // One that has passed, or else one that only waiting for the whole GPU can pass.
  Fence(const PrimaryContext& context, bool passed) : context_(context), passed_(passed) {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  bool has_passed();
  bool was_seen_to_pass() const { return passed_; }
  void wait();
  // Makes the stream's later work wait.
  void hold_back(CUstream stream);

 private:
  const PrimaryContext& context_;
  CUevent event_ = nullptr;
  std::atomic<bool> passed_ = false;
};

// A capture of a stream into a graph. Ids are never reused.
struct Recording {
  cuuint64_t id = 0;
  CUgraph graph = nullptr;  // null if the stream is unusable until a capture ends
};

class Stream {
 public:
  Stream(const PrimaryContext& context, CUstream handle) : context_(context), handle_(handle) {}

  // These are for a caller that has the stream open.

  CUstream handle() const { return handle_; }
  // Comes before queueing anything, with a Scope. Gives the capture that will take the work, if it is not
  // going to run.
  std::optional<Recording> begin_work();

  // What it holds refers to this stream, so closing empties it.
  Recycler& recycler() { return recycler_; }

  // The rest may be called at any time, with a Scope.

  // The end of sinter's work so far. Null if that cannot be marked now, as the stream is being captured.
  std::shared_ptr<Fence> fence();
  // Calls `work(handle)` if the stream is open, and either not being captured or in this capture.
  template <class Work>
  bool try_to_queue(const std::optional<Recording>& allowed, Work work) {
    const std::shared_lock lock(mutex_);
    if (last_fence_) return false;
    const std::optional<Recording> now = recording();
    if (now && !(allowed && now->graph != nullptr && now->id == allowed->id)) return false;
    work(handle_);
    return true;
  }
  // The handle is never used again.
  void close();
  // Whether it is closed and known to have finished.
  bool has_ended() const;

 private:
  std::optional<Recording> recording() const;
  std::shared_ptr<Fence> mark() const;

  const PrimaryContext& context_;
  CUstream handle_;
  Recycler recycler_;
  std::atomic<bool> has_had_work_ = false;
  mutable std::shared_mutex mutex_;    // shared by whoever uses the handle without having it open
  std::shared_ptr<Fence> last_fence_;  // once closed
};

}  // namespace sinter::cuda
