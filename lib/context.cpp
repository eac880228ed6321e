#include "backends/cpu/backend.hpp"
#include "backends/cuda/backend.hpp"
#include "jit/counters.hpp"
#include "jit/disk_cache.hpp"
#include "jit/kernel_cache.hpp"
#include "jit/plan_cache.hpp"
#include "lib/context_impl.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace sinter {
namespace {

constinit thread_local detail::ContextImpl* scoped_context = nullptr;

constinit std::atomic<std::int64_t> next_scheduler = 2;

// A call of a context's schedule callback that is under way on this thread.
struct Asking {
  explicit Asking(const detail::ContextImpl* context)
      : context(context), outer(std::exchange(innermost, this)) {}
  Asking(const Asking&) = delete;
  Asking& operator=(const Asking&) = delete;
  ~Asking() { innermost = outer; }

  static inline constinit thread_local const Asking* innermost = nullptr;
  const detail::ContextImpl* context;
  const Asking* outer;
};

// Null if it was left out of the build.
runtime::Backend* backend_of(DeviceType type) {
#ifdef SINTER_WITH_CUDA
  if (type == DeviceType::cuda) return &cuda::backend();
#endif
  return type == DeviceType::cpu ? &cpu::backend() : nullptr;
}

template <class Visit>
void for_each_backend(Visit visit) {
  for (const DeviceType type : {DeviceType::cpu, DeviceType::cuda})
    if (runtime::Backend* backend = backend_of(type)) visit(*backend);
}

runtime::DiskCache* disk_cache_for(const Options& options) {
  // The folder holds code, so a set-user-ID program does not take it from its caller.
  const char* const variable = secure_getenv("SINTER_CACHE_DIR");
  const std::string folder = options.cache_dir.value_or(variable != nullptr ? variable : "");
  if (folder.find('\0') != std::string::npos)
    throw ValueError("Context: cache_dir has a null character in it");
  return folder.empty() ? nullptr : runtime::DiskCache::at(folder);
}

}  // namespace

detail::ContextImpl::ContextImpl(const Options& options)
    : options(options),
      workers(options),
      scheduler_(options.schedule ? next_scheduler++ : int{options.autotune}),
      disk_(disk_cache_for(options)) {}

bool detail::ContextImpl::is_in_callback() const {
  for (const Asking* call = Asking::innermost; call != nullptr; call = call->outer)
    if (call->context == this) return true;
  return false;
}

runtime::Settings detail::ContextImpl::settings_for(Device device) {
  runtime::Settings settings{
      .fuse = options.fuse, .allow_tf32 = options.allow_tf32, .threads = queue(device).threads()};
  if (disk_ != nullptr && queue(device).target().has_images()) settings.disk = disk_;
  if (scheduler() == 0) return settings;
  settings.autotune = options.autotune;
  if (options.schedule) {
    settings.schedule = [this](const KernelReport& kernel) {
      const Asking asking(this);
      return options.schedule(kernel);
    };
  }
  return settings;
}

runtime::Queue& detail::ContextImpl::queue(Device device) {
  if (device.ordinal() < 0 || device.ordinal() >= max_gpus)
    throw DeviceError(
        fmt::format("there is no device {}: ordinals go from 0 to {}", to_string(device), max_gpus - 1));
  std::atomic<runtime::Queue*>& slot = open_[device.type() == DeviceType::cpu ? 0 : 1 + device.ordinal()];
  if (runtime::Queue* queue = slot.load(std::memory_order_acquire)) return *queue;

  runtime::Backend* backend = backend_of(device.type());
  if (backend == nullptr)
    throw DeviceError(
        fmt::format("cannot use {}: sinter was built without its CUDA back end", to_string(device)));
  const std::scoped_lock lock(mutex_);
  if (slot.load() == nullptr) slot = owned_.emplace_back(backend->open(device.ordinal(), options)).get();
  return *slot.load();
}

detail::ContextImpl& lib::current_context() {
  if (scoped_context != nullptr) return *scoped_context;
  static const auto* const default_context = new auto(std::make_shared<detail::ContextImpl>(Options{}));
  return **default_context;
}

const runtime::Target& lib::target_for(const std::string& name, Device device) {
  if (name.empty()) return current_context().queue(device).target();
  const runtime::Target* target = nullptr;
  for_each_backend(
      [&](runtime::Backend& backend) { target = target != nullptr ? target : backend.find_target(name); });
  if (target == nullptr)
    throw DeviceError(fmt::format(
        "no back end of this build has a target \"{}\"; targets are named like avx2 or sm_90", name));
  return *target;
}

void lib::copy_bytes(const Memory& to, const Memory& from, std::int64_t bytes) {
  announce(from, runtime::Use::read);
  announce(to, runtime::Use::write);
  detail::ContextImpl& context = current_context();
  if (to.device == from.device) return context.queue(to.device).copy(to.data, from.data, bytes);
  if (from.device == Device::cpu()) return context.queue(to.device).upload(to.data, from.data, bytes);
  if (to.device == Device::cpu()) return context.queue(from.device).download(to.data, from.data, bytes);
  const runtime::Allocation staging = context.queue(Device::cpu()).allocate(bytes);
  context.queue(from.device).download(staging.get(), from.data, bytes);
  context.queue(to.device).upload(to.data, staging.get(), bytes);
}

Context::Context(const Options& options) : impl_(std::make_shared<detail::ContextImpl>(options)) {
  if (options.threads < 0)
    throw ValueError(
        fmt::format("Context: threads is {}, but must be 0 (all cores) or more", options.threads));
}

Context::Context(detail::ContextImpl& impl) : impl_(impl.shared_from_this()) {}

Context Context::current() { return Context(lib::current_context()); }

const Options& Context::options() const { return impl_->options; }

void Context::synchronize() const {
  impl_->for_each_open_queue([](runtime::Queue& queue) { queue.synchronize(); });
}

void Context::check() const {
  impl_->for_each_open_queue([](runtime::Queue& queue) { queue.check(); });
}

ContextScope::ContextScope(const Context& context)
    : context_(context), outer_(std::exchange(scoped_context, context.impl_.get())) {}

ContextScope::~ContextScope() { scoped_context = outer_; }

void synchronize() { Context::current().synchronize(); }

bool is_available(Device device) {
  runtime::Backend* backend = backend_of(device.type());
  return backend != nullptr && backend->is_available(device.ordinal(), lib::current_context().options);
}

bool is_available(CpuIsa isa) { return cpu::backend().is_available(0, {.cpu_isa = isa}); }

Stats stats() {
  return {.compiles = runtime::counters.compiles,
          .launches = runtime::counters.launches,
          .plans = runtime::counters.plans,
          .cached_kernels = runtime::kernel_cache().size(),
          .cached_plans = runtime::PlanCache::total_size(),
          .disk_hits = runtime::counters.disk_hits};
}

void set_cache_limits(const CacheLimits& limits) {
  if (limits.kernels < 0 || limits.plans < 0 || limits.pooled_bytes < 0 || limits.disk_bytes < 0)
    throw ValueError(
        fmt::format("set_cache_limits: no limit may be negative, but they are {} kernels, {} plans, {} "
                    "pooled bytes and {} bytes on disk",
                    limits.kernels, limits.plans, limits.pooled_bytes, limits.disk_bytes));
  runtime::DiskCache::set_limit(limits.disk_bytes);
  runtime::PlanCache::set_limit(limits.plans);
  runtime::kernel_cache().set_limit(limits.kernels);
  for_each_backend([&](runtime::Backend& backend) { backend.limit_pools(limits.pooled_bytes); });
}

void clear_caches() {
  runtime::PlanCache::clear_all();
  runtime::kernel_cache().clear();
  for_each_backend([](runtime::Backend& backend) { backend.empty_pools(); });
}

}  // namespace sinter
