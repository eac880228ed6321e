#include "lib/function_plans.hpp"

namespace sinter::lib {

const std::shared_future<void>& ready_future() {
  static const auto* const future = [] {
    std::promise<void> promise;
    promise.set_value();
    return new std::shared_future<void>(promise.get_future());
  }();
  return *future;
}

FunctionPlans::FunctionPlans(TracedFunction& function)
    : device_(function.device()), arguments_(static_cast<int>(function.piece->words.size())) {
  auto& [anywhere, on_lines] = entries_;
  if (!function.large_written.empty()) on_lines.graph = function.graph_for(StoreAlignment::cache_lines);
  anywhere.graph = std::exchange(function.piece->graph, {});
}

StoreAlignments FunctionPlans::missing(StoreAlignments alignments) const {
  for (std::size_t k = 0; k < entries_.size(); ++k)
    if (entries_[k].is_made.load(std::memory_order_acquire)) alignments.reset(k);
  return alignments;
}

void FunctionPlans::make(Entry& entry, const runtime::Target& target, const runtime::Settings& settings,
                         const runtime::Workers& workers) const {
  const std::scoped_lock lock(entry.making);
  if (entry.plan) return;
  entry.plan.emplace(entry.graph, arguments_, target, settings, workers);
  entry.graph = {};
  entry.is_made.store(true, std::memory_order_release);
}

void FunctionPlans::make_now(StoreAlignment alignment, detail::ContextImpl& context) {
  const auto k = static_cast<std::size_t>(alignment);
  make(entries_[k], context.queue(device_).target(), context.settings_for(device_), context.workers);
  finish(StoreAlignments().set(k), nullptr);
}

std::shared_future<void> FunctionPlans::prepare(StoreAlignments alignments, detail::ContextImpl& context) {
  if (has(alignments)) return ready_future();
  Order order{context.queue(device_).target(), context.settings_for(device_), {}};
  if (order.settings.schedule) order.context = Context::current();

  std::unique_lock lock(mutex_);
  alignments = missing(alignments);
  if (alignments.none()) return ready_future();
  if (has_failed_) return future_;
  if (order_) {
    wanted_ |= alignments;
    return future_;
  }
  std::shared_future<void> future = future_ = promise_.emplace().get_future();
  order_ = std::make_shared<const Order>(std::move(order));
  wanted_ = alignments;
  lock.unlock();
  runtime::run_in_background(shared_from_this());
  return future;
}

void FunctionPlans::run() noexcept {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (wanted_.none()) return;
    const std::size_t k = wanted_[0] ? 0 : 1;
    std::shared_ptr<const Order> order = order_;
    lock.unlock();
    try {
      std::optional<ContextScope> scope;
      if (order->context) scope.emplace(*order->context);
      // Alone, since the host's workers are busy with whatever it does until the kernels are there.
      make(entries_[k], order->target, order->settings, runtime::Workers({.threads = 1}));
    } catch (...) {
      order.reset();
      return finish(StoreAlignments().set(), std::current_exception());
    }
    order.reset();
    finish(StoreAlignments().set(k), nullptr);
  }
}

void FunctionPlans::finish(StoreAlignments done, const std::exception_ptr& error) noexcept {
  std::unique_lock lock(mutex_);
  has_failed_ = error && promise_;
  wanted_ &= ~done;
  if (wanted_.any() || !promise_) return;
  std::promise<void> promise = std::move(*promise_);
  promise_.reset();
  // The context may run the host's destructors, so it goes outside the lock.
  std::shared_ptr<const Order> order = std::move(order_);
  lock.unlock();
  order.reset();
  error ? promise.set_exception(error) : promise.set_value();
}

}  // namespace sinter::lib
