// The plans of one traced function. Each is made once, by a call or in the background, whichever gets to it
// first.
#pragma once

#include "jit/background.hpp"
#include "lib/context_impl.hpp"
#include "lib/traced_function.hpp"

#include <array>
#include <atomic>
#include <bitset>
#include <future>
#include <mutex>

namespace sinter::lib {

// By StoreAlignment.
using StoreAlignments = std::bitset<2>;

const std::shared_future<void>& ready_future();

// It holds no tensor, and a context only for the sake of its schedule callback, so work in the background
// outlives nothing that the host might need to be rid of.
class FunctionPlans final : public runtime::Job, public std::enable_shared_from_this<FunctionPlans> {
 public:
  // Takes the function's graph.
  explicit FunctionPlans(TracedFunction& function);
  FunctionPlans(const FunctionPlans&) = delete;
  FunctionPlans& operator=(const FunctionPlans&) = delete;
  ~FunctionPlans() override { abandon(); }

  // Makes it, or waits for the thread that is making it.
  const runtime::Plan& get(StoreAlignment alignment, detail::ContextImpl& context) {
    Entry& entry = entries_[static_cast<std::size_t>(alignment)];
    if (!entry.is_made.load(std::memory_order_acquire)) [[unlikely]]
      make_now(alignment, context);
    return *entry.plan;  // NOLINT(bugprone-unchecked-optional-access)
  }

  bool has(StoreAlignments alignments) const { return missing(alignments).none(); }
  // After a failure it gives the same future, until `get` succeeds.
  std::shared_future<void> prepare(StoreAlignments alignments, detail::ContextImpl& context);

  void run() noexcept override;
  void abandon() noexcept override { finish(StoreAlignments().set(), nullptr); }

 private:
  struct Entry {
    std::atomic<bool> is_made = false;
    std::mutex making;
    ir::Graph graph;  // until then
    std::optional<runtime::Plan> plan;
  };
  // What planning takes from the context that asked for it.
  struct Order {
    const runtime::Target& target;
    runtime::Settings settings;
    std::optional<Context> context;
  };

  StoreAlignments missing(StoreAlignments alignments) const;
  void make(Entry& entry, const runtime::Target& target, const runtime::Settings& settings,
            const runtime::Workers& workers) const;
  void make_now(StoreAlignment alignment, detail::ContextImpl& context);
  // Makes the future ready if nothing else is wanted.
  void finish(StoreAlignments done, const std::exception_ptr& error) noexcept;

  const Device device_;
  const int arguments_;
  std::array<Entry, StoreAlignments().size()> entries_;

  std::mutex mutex_;
  StoreAlignments wanted_;
  std::shared_ptr<const Order> order_;  // while any is
  std::optional<std::promise<void>> promise_;
  std::shared_future<void> future_;
  bool has_failed_ = false;
};

}  // namespace sinter::lib
