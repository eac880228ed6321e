// Memory that lies against pages which cannot be reached, since sanitizers do not see what a kernel does.
// A context that has it as its allocator gets its inputs from here too.
#pragma once

#include <sinter/context.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <span>

namespace test {

class GuardedMemory final : public sinter::Allocator, public std::enable_shared_from_this<GuardedMemory> {
 public:
  using Bytes = std::span<std::uint8_t>;

  // Mapped memory between two holes.
  class Pages {
   public:
    virtual ~Pages() = default;
    virtual Bytes map(std::size_t least_bytes) = 0;
    virtual void unmap(Bytes region) = 0;
    virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  };

  // The seed decides which end of its region each block is at.
  GuardedMemory(sinter::Device device, std::uint64_t seed);

  bool serves(sinter::Device device) const override { return device == device_; }
  void* allocate(std::int64_t bytes, sinter::Device device, CUstream_st* stream) override;
  void deallocate(void* memory, std::int64_t bytes, sinter::Device device,
                  CUstream_st* stream) noexcept override;

  // With no gap at that end, so it may be aligned to no more than its size.
  std::shared_ptr<const std::uint8_t> copy_of(std::span<const std::uint8_t> bytes);

  // How many freed blocks had the bytes beside them changed. Alignment may leave those short of the hole.
  int overruns() const { return overruns_; }

 private:
  std::uint8_t* place(std::size_t bytes, std::size_t alignment);

  sinter::Device device_;
  Pages& pages_;
  std::atomic<int> overruns_ = 0;

  std::mutex mutex_;
  std::mt19937_64 random_;
  std::map<void*, Bytes> regions_;
};

}  // namespace test
