// What a Context holds, and the back ends behind it.
#pragma once

#include "jit/backend.hpp"
#include "jit/design.hpp"
#include "lib/expression.hpp"

#include <sinter/context.hpp>
#include <sinter/device.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

namespace sinter::detail {

struct ContextImpl : std::enable_shared_from_this<ContextImpl> {
  explicit ContextImpl(const Options& options);

  // Opened on first use. Throws DeviceError if the device is not there.
  runtime::Queue& queue(Device device);

  template <class Visit>
  void for_each_open_queue(Visit visit) {
    for (const auto& slot : open_)
      if (runtime::Queue* queue = slot.load(std::memory_order_acquire)) visit(*queue);
  }

  runtime::Settings settings_for(Device device);

  // Who chooses schedules: 0 for the heuristics, 1 for the tuner, and a number of its own for a context with
  // a callback. Work that the callback itself asks for is left to the heuristics, or it would never end.
  std::int64_t scheduler() const { return scheduler_ > 1 && is_in_callback() ? 0 : scheduler_; }

  // The options that go into Settings as they are.
  int switches() const { return int{options.allow_tf32} << 1 | int{options.fuse}; }

  // All in the options that a plan depends on.
  std::int64_t fingerprint() const {
    const std::int64_t threads = std::min(options.executor ? workers.concurrency() : options.threads, 0xffff);
    return scheduler() << 24 | threads << 8 | static_cast<int>(options.cpu_isa) << 2 | switches();
  }

  const Options options;
  const runtime::Workers workers;  // for compiling

 private:
  static constexpr int max_gpus = 64;

  bool is_in_callback() const;

  const std::int64_t scheduler_;
  runtime::DiskCache* const disk_;
  // The CPU's, then each GPU's.
  std::array<std::atomic<runtime::Queue*>, 1 + max_gpus> open_{};
  std::mutex mutex_;
  std::vector<std::unique_ptr<runtime::Queue>> owned_;
};

}  // namespace sinter::detail

namespace sinter::lib {

detail::ContextImpl& current_context();

// The target of that name, or if the name is empty the one that the device has in the current context.
const runtime::Target& target_for(const std::string& name, Device device);

inline Memory memory_of(runtime::Allocation allocation, Device device) {
  auto* data = static_cast<std::byte*>(allocation.get());
  return {data, device, std::move(allocation)};
}

inline Memory host_memory(void* data) { return {static_cast<std::byte*>(data)}; }

// Memory that was borrowed without an owner is the host's to order.
inline bool is_tracked(const Memory& memory) {
  return memory.device.type() != DeviceType::cpu && memory.owner;
}

// Must come before the current context queues work on memory that it has not just allocated.
inline void announce(const Memory& memory, runtime::Use use) {
  if (is_tracked(memory)) current_context().queue(memory.device).announce(std::array{&memory.owner}, use);
}

// Ordered with the kernels of both devices.
void copy_bytes(const Memory& to, const Memory& from, std::int64_t bytes);

}  // namespace sinter::lib
