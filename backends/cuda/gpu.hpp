// One GPU, as all the queues on it share it: its primary context, its memory pool, and what waits to be
// freed.
#pragma once

#include "backends/cuda/driver.hpp"
#include "jit/backend.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

namespace sinter::cuda {

// What can be known of a GPU without starting it.
struct GpuInfo {
  int ordinal = 0;
  CUdevice device = 0;
  int architecture = 0;  // 90 for sm_90
  std::size_t memory_bytes = 0;
};

// Throws DeviceError, naming the cause, unless there is such a GPU and it can be used.
GpuInfo find_gpu(int ordinal);

// Throws DeviceError unless NVRTC is there and the driver can load what it makes.
void require_driver_support();

// Lives as long as the process.
class Gpu {
 public:
  // Makes the GPU's context current on this thread, and then leaves the thread's context as it was.
  class Scope {
   public:
    [[nodiscard]] explicit Scope(const Gpu& gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    bool pushed_ = false;
  };

  Gpu(const GpuInfo& info, std::int64_t pool_limit);

  const GpuInfo& info() const { return info_; }

  runtime::Allocation allocate(std::int64_t bytes, CUstream stream);
  // Bounds the freed memory that is kept for reuse.
  void limit_pool(std::int64_t bytes);
  // Waits for queued work, and gives back to the driver all that is no longer in use.
  void release_unused();

  // Has `release` called, in the GPU's context, some time after the work queued so far has finished. It makes
  // no driver call itself, so a destructor may use it even while the process exits.
  void retire(std::function<void()> release);
  // Releases what was retired and is now out of use. It needs a Scope.
  void collect_retired();

 private:
  using Releases = std::vector<std::function<void()>>;
  struct FencedReleases {
    CUevent fence;
    Releases releases;
  };

  void free(CUdeviceptr address, std::int64_t bytes, CUstream stream) noexcept;
  void count_in_use(std::int64_t change);
  void set_release_threshold();

  GpuInfo info_;
  CUcontext context_ = nullptr;
  CUmemoryPool pool_ = nullptr;

  std::mutex pool_mutex_;
  std::uint64_t pool_limit_ = 0;
  std::uint64_t bytes_in_use_ = 0;
  cuuint64_t release_threshold_ = 0;

  std::mutex retirement_mutex_;
  Releases retired_;
  std::deque<FencedReleases> fenced_;  // oldest first
};

}  // namespace sinter::cuda
