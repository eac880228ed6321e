// One GPU, as all the queues on it share it: its context, its pool, its streams, and what waits to be freed.
#pragma once

#include "backends/cuda/pool.hpp"
#include "backends/cuda/reaper.hpp"
#include "jit/fault.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace sinter::cuda {

// What can be known of a GPU without starting it.
struct GpuInfo {
  int ordinal = 0;
  CUdevice device = 0;
  int architecture = 0;  // 90 for sm_90
  int multiprocessors = 0;
  std::size_t memory_bytes = 0;
  std::string name = {};
};

// Throws DeviceError, naming the cause, unless there is such a GPU and it can be used.
GpuInfo find_gpu(int ordinal);

// Throws DeviceError unless the driver can load what NVRTC of this generation makes.
void require_driver_support(int generation);

// Lives as long as the process.
class Gpu {
 public:
  Gpu(const GpuInfo& info, std::optional<std::int64_t> pool_limit);

  const GpuInfo& info() const { return info_; }
  const PrimaryContext& context() const { return context_; }
  const std::shared_ptr<Pool>& pool() const { return pool_; }
  Reaper& reaper() { return reaper_; }
  // No kernel runs on it and it waits for no other, so memory can come and go on it at any time.
  CUstream own_stream() const { return own_stream_; }

  // Queues on one handle share a Stream, until the last of them closes it. Throws DeviceError if the stream
  // is not this GPU's.
  std::shared_ptr<Stream> open_stream(CUstream handle);
  void close_stream(const std::shared_ptr<Stream>& stream) noexcept;

  // In host memory that the GPU maps at the same address, so that reading it needs no synchronisation.
  // Mapping takes long, so they are recycled. The first needs a Scope.
  runtime::Fault* take_fault_word();
  void return_fault_word(runtime::Fault* word);

  // Unloads a module some time after the work queued so far has finished. It makes no driver call.
  void retire(CUmodule module);
  // Unloading may wait for the GPU, so warm calls never do this. It needs a Scope.
  void unload_retired() { module_reaper_.sweep(); }

  void limit_pool(std::optional<std::int64_t> bytes);
  // Waits for queued work, and gives back to the driver all that is no longer in use.
  void release_unused();

 private:
  struct OpenStream {
    std::shared_ptr<Stream> stream;
    int queues = 0;
  };

  Streams unfinished_streams();
  void clear_recyclers();

  GpuInfo info_;
  PrimaryContext context_;
  std::shared_ptr<Pool> pool_;
  CUstream own_stream_ = nullptr;
  Reaper reaper_;
  Reaper module_reaper_;

  std::mutex mutex_;
  std::map<CUstream, OpenStream> open_streams_;
  std::set<std::shared_ptr<Stream>> unfinished_streams_;
  std::vector<runtime::Fault*> spare_fault_words_;
};

}  // namespace sinter::cuda
