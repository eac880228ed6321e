#include "jit/disk_cache.hpp"
#include "lib/backends.hpp"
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

  runtime::Backend* backend = lib::backend_of(device.type());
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

}  // namespace sinter
