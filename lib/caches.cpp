// What a host sees of the process's caches, and how it bounds them.
#include "jit/counters.hpp"
#include "jit/disk_cache.hpp"
#include "jit/kernel_cache.hpp"
#include "jit/plan_cache.hpp"
#include "lib/backends.hpp"

#include <fmt/format.h>

#include <mutex>

namespace sinter {
namespace {

// Evicting may run the host's destructors, so it never happens under this.
constinit std::mutex limits_mutex;
constinit CacheLimits limits_in_force;

void check_limit(std::string_view name, std::int64_t limit) {
  if (limit < 0)
    throw ValueError(fmt::format("set_cache_limits: {} may not be negative, but it is {}", name, limit));
}

}  // namespace

Stats stats() {
  return {.compiles = runtime::counters.compiles,
          .launches = runtime::counters.launches,
          .plans = runtime::counters.plans,
          .cached_kernels = runtime::kernel_cache().size(),
          .cached_plans = runtime::PlanCache::total_size(),
          .disk_hits = runtime::counters.disk_hits};
}

CacheLimits cache_limits() {
  const std::scoped_lock lock(limits_mutex);
  return limits_in_force;
}

void set_cache_limits(const CacheLimits& limits) {
  check_limit("kernels", limits.kernels);
  check_limit("plans", limits.plans);
  if (limits.pooled_bytes) check_limit("pooled_bytes", *limits.pooled_bytes);
  check_limit("disk_bytes", limits.disk_bytes);
  {
    const std::scoped_lock lock(limits_mutex);
    limits_in_force = limits;
  }
  runtime::DiskCache::set_limit(limits.disk_bytes);
  runtime::PlanCache::set_limit(limits.plans);
  runtime::kernel_cache().set_limit(limits.kernels);
  lib::for_each_backend([&](runtime::Backend& backend) { backend.limit_pools(limits.pooled_bytes); });
}

void clear_caches() {
  runtime::PlanCache::clear_all();
  runtime::kernel_cache().clear();
  lib::for_each_backend([](runtime::Backend& backend) { backend.empty_pools(); });
}

}  // namespace sinter
