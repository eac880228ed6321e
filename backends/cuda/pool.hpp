// sinter's own memory on a GPU: a pool of the driver's, since the device's default one is the host's to tune.
#pragma once

#include "backends/cuda/primary_context.hpp"

#include <sinter/context.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

namespace sinter::cuda {

// Lives as long as the process.
class Pool final : public Allocator {
 public:
  Pool(const PrimaryContext& context, int ordinal, std::size_t capacity, std::optional<std::int64_t> limit);

  void* allocate(std::int64_t bytes, Device device, CUstream stream) override;
  void deallocate(void* memory, std::int64_t bytes, Device device, CUstream stream) noexcept override;

  // Bounds the freed memory that is kept for reuse, by default to an eighth of the capacity.
  void set_limit(std::optional<std::int64_t> bytes);
  std::int64_t limit() const { return static_cast<std::int64_t>(limit_.load()); }
  // Gives back to the driver all that is known to be out of use. It needs a Scope.
  void empty();

 private:
  void count_in_use(std::int64_t change);
  void set_release_threshold();

  const PrimaryContext& context_;
  std::size_t capacity_;
  CUmemoryPool pool_ = nullptr;

  std::mutex mutex_;
  std::atomic<std::uint64_t> limit_ = 0;
  std::uint64_t bytes_in_use_ = 0;
  cuuint64_t release_threshold_ = 0;
};

}  // namespace sinter::cuda
