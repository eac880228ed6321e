// A bounded cache whose entries are each made once, outside its lock. Lazy evaluation has one, and so has
// each jit function.
#pragma once

#include "jit/lru.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace sinter::runtime {

class PlanCache {
 public:
  PlanCache();
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;
  ~PlanCache();

  // All entries of one cache have the same type. If `make` throws, the next caller tries again.
  template <class Value, class Make>
  std::shared_ptr<const Value> find_or_make(std::span<const std::int64_t> key, Make make) {
    std::shared_ptr<Slot> slot = find(key);
    if (!slot->filled.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(slot->mutex);
      if (!slot->value) slot->value = std::make_shared<const Value>(make());
      slot->filled.store(true, std::memory_order_release);
    }
    const auto* value = static_cast<const Value*>(slot->value.get());
    return {std::move(slot), value};
  }

  // Null unless it has been made. It neither waits nor changes the cache.
  template <class Value>
  std::shared_ptr<const Value> peek(std::span<const std::int64_t> key) {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<Slot>* slot = slots_.peek(key);
    if (slot == nullptr || !*slot || !(*slot)->filled.load(std::memory_order_acquire)) return nullptr;
    return {*slot, static_cast<const Value*>((*slot)->value.get())};
  }

  // These act on every cache in the process.
  static std::int64_t total_size();
  static std::int64_t limit();
  static void set_limit(std::int64_t limit);
  static void clear_all();

 private:
  struct Slot {
    std::atomic<bool> filled = false;
    std::mutex mutex;
    std::shared_ptr<const void> value;
  };
  using Slots = Lru<std::shared_ptr<Slot>>;

  std::shared_ptr<Slot> find(std::span<const std::int64_t> key);
  static void shrink_all_to(std::int64_t size);

  std::mutex mutex_;
  Slots slots_;
};

}  // namespace sinter::runtime
