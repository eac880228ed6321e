#include "jit/plan_cache.hpp"

#include <sinter/context.hpp>

#include <unordered_set>

namespace sinter::runtime {
namespace {

constinit std::atomic<std::int64_t> plan_limit = CacheLimits{}.plans;

struct Registry {
  std::mutex mutex;
  std::unordered_set<PlanCache*> caches;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

PlanCache::PlanCache() {
  const std::scoped_lock lock(registry().mutex);
  registry().caches.insert(this);
}

PlanCache::~PlanCache() {
  const std::scoped_lock lock(registry().mutex);
  registry().caches.erase(this);
}

// Evicted entries die after the locks are gone, since their captured tensors may run the host's deleters.
std::shared_ptr<PlanCache::Slot> PlanCache::find(std::span<const std::int64_t> key) {
  Slots::Entries evicted;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Slot>& entry = slots_[key];
  if (entry) return entry;
  std::shared_ptr<Slot> slot = entry = std::make_shared<Slot>();
  while (slots_.size() > limit()) slots_.evict_into(evicted);
  return slot;
}

void PlanCache::shrink_all_to(std::int64_t size) {
  Slots::Entries evicted;
  const std::scoped_lock lock(registry().mutex);
  for (PlanCache* cache : registry().caches) {
    const std::scoped_lock cache_lock(cache->mutex_);
    while (cache->slots_.size() > size) cache->slots_.evict_into(evicted);
  }
}

std::int64_t PlanCache::total_size() {
  std::int64_t total = 0;
  const std::scoped_lock lock(registry().mutex);
  for (PlanCache* cache : registry().caches) {
    const std::scoped_lock cache_lock(cache->mutex_);
    total += cache->slots_.size();
  }
  return total;
}

std::int64_t PlanCache::limit() { return plan_limit.load(std::memory_order_relaxed); }

void PlanCache::set_limit(std::int64_t limit) {
  plan_limit = limit;
  shrink_all_to(limit);
}

void PlanCache::clear_all() { shrink_all_to(0); }

}  // namespace sinter::runtime
