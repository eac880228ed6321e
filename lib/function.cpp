// Calling a jit function. The warm path here builds no graph and, but for results, allocates nothing.
#include "jit/plan_cache.hpp"
#include "lib/bindings.hpp"
#include "lib/context_impl.hpp"
#include "lib/function_plans.hpp"
#include "lib/traced_function.hpp"

#include <algorithm>
#include <list>

namespace sinter::detail {
namespace {

using lib::Bindings;

struct Traced {
  Traced(const Call& call, const std::vector<Tensor>& captured, const lib::Overlaps& overlaps)
      : function(call, captured, overlaps) {
    if (!function.piece->outputs.empty()) plans = std::make_shared<lib::FunctionPlans>(function);
  }

  // Those that a call with such tensors might need.
  lib::StoreAlignments alignments_for(const Bindings& bindings) const {
    lib::StoreAlignments alignments;
    for (std::size_t k = 0; k < alignments.size(); ++k)
      alignments[k] = bindings.may_have(static_cast<lib::StoreAlignment>(k), function.large_written);
    return alignments;
  }

  lib::TracedFunction function;
  std::shared_ptr<lib::FunctionPlans> plans;  // null if it computes nothing
};

// Numbers the values that only their own operator== can compare, so that they fit in a key.
class OpaqueValues {
 public:
  std::int64_t number_of(const Opaque& wanted, std::size_t per_call) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = find(wanted); found != known_.end()) {
      known_.splice(known_.begin(), known_, found);
    } else {
      known_.push_front({wanted.equal, wanted.clone(wanted.value), next_number_++});
      if (known_.size() / per_call > static_cast<std::size_t>(runtime::PlanCache::limit()) + 1)
        known_.pop_back();
    }
    return known_.front().number;
  }

  // A number that is in no key, if the value is new.
  std::int64_t peek(const Opaque& wanted) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(wanted);
    return found == known_.end() ? -1 : found->number;
  }

 private:
  struct Known {
    decltype(Opaque::equal) equal;
    std::shared_ptr<const void> value;
    std::int64_t number;
  };

  std::list<Known>::iterator find(const Opaque& wanted) {
    return std::ranges::find_if(known_, [&](const Known& known) {
      return known.equal == wanted.equal && wanted.equal(known.value.get(), wanted.value);
    });
  }

  std::mutex mutex_;
  std::list<Known> known_;  // the most recently used first
  std::int64_t next_number_ = 0;
};

}  // namespace

class PlanTable::Impl {
 public:
  void run(Call& call) {
    ContextImpl& context = lib::current_context();
    Bindings bindings(call);
    const std::shared_ptr<const Traced> traced = find<IfMissing::trace>(call, bindings, context);
    const lib::TracedFunction& function = traced->function;
    std::vector<runtime::Allocation> memory;
    if (traced->plans) {
      const runtime::Plan& plan =
          traced->plans->get(bindings.store_alignment(function.large_written), context);
      for (const int input : function.written) bindings.inputs[input]->prepare_to_write();
      if (function.device() != Device::cpu())
        bindings.announce_reads(function.device(), function.piece->inputs);
      const runtime::Words& constants = function.piece->words;
      for (std::size_t word = bindings.words.size(); word < constants.size(); ++word)
        bindings.words.push_back(constants[word]);
      memory = plan.run(context.queue(function.device()), bindings.words, context.workers,
                        context.options.trial_log);
    }
    if (!function.returns.results.empty() || !function.returns.lengths.empty())
      function.returns.make(bindings.inputs, std::move(memory), call.results);
  }

  std::shared_future<void> prepare(Call& call) {
    ContextImpl& context = lib::current_context();
    Bindings bindings(call, Bindings::Purpose::describe);
    const std::shared_ptr<const Traced> traced = find<IfMissing::trace>(call, bindings, context);
    return traced->plans ? traced->plans->prepare(traced->alignments_for(bindings), context)
                         : lib::ready_future();
  }

  bool is_ready(Call& call) {
    Bindings bindings(call, Bindings::Purpose::describe);
    const std::shared_ptr<const Traced> traced =
        find<IfMissing::give_null>(call, bindings, lib::current_context());
    return traced && (!traced->plans || traced->plans->has(traced->alignments_for(bindings)));
  }

 private:
  enum class IfMissing : std::uint8_t { trace, give_null };

  // Also binds what the function captures.
  template <IfMissing Missing>
  std::shared_ptr<const Traced> find(Call& call, Bindings& bindings, const ContextImpl& context) {
    constexpr bool traces = Missing == IfMissing::trace;
    auto& key = call.key;
    key.push_back(context.fingerprint());
    for (const Opaque& value : call.opaque)
      key.push_back(traces ? opaque_.number_of(value, call.opaque.size()) : opaque_.peek(value));
    bindings.append_layouts(key);

    const auto look_up = [&](const auto& trace) {
      return traces ? traces_.find_or_make<Traced>(key, trace) : traces_.peek<Traced>(key);
    };
    auto traced = look_up([&] { return Traced(call, {}, {}); });
    if (!traces && !traced) return nullptr;
    const lib::TracedFunction& function = traced->function;
    if (!function.captured.empty()) bindings.add_captured(function.captured);
    // What a function writes is known only once it has been traced.
    if (function.written.empty()) return traced;
    bindings.check_writable(function.written, static_cast<int>(call.tensors.size()));
    const lib::Overlaps overlaps = bindings.overlaps(function.written);
    if (overlaps.empty()) return traced;

    for (const auto& overlap : overlaps)
      for (const std::int64_t word :
           {overlap ? overlap->lowest : std::int64_t{-1}, overlap ? overlap->offset : 0})
        key.push_back(word);
    auto retraced = look_up([&] { return Traced(call, function.captured, overlaps); });
    if (!retraced) return nullptr;
    bindings = Bindings(call, bindings.purpose());
    bindings.add_captured(retraced->function.captured);
    return retraced;
  }

  runtime::PlanCache traces_;
  OpaqueValues opaque_;
};

PlanTable::PlanTable() : impl_(std::make_unique<Impl>()) {}

PlanTable::~PlanTable() = default;

bool PlanTable::run(Call& call) {
  if (lib::Trace::current() != nullptr) return false;
  impl_->run(call);
  return true;
}

// Inside a trace a call is part of the outer function, and needs no kernels of its own.
std::shared_future<void> PlanTable::prepare(Call& call) {
  return lib::Trace::current() != nullptr ? lib::ready_future() : impl_->prepare(call);
}

bool PlanTable::is_ready(Call& call) { return lib::Trace::current() != nullptr || impl_->is_ready(call); }

Explanation explain(const Call& call, const ExplainOptions& options) {
  Bindings bindings(call, Bindings::Purpose::describe);
  lib::TracedFunction function(call, {}, {});
  const std::vector<Tensor> captured = function.captured;
  bindings.add_captured(captured);
  if (const lib::Overlaps overlaps = bindings.overlaps(function.written); !overlaps.empty())
    function = {call, captured, overlaps};

  const runtime::Target& target = lib::target_for(options.target, function.device());
  ContextImpl& context = lib::current_context();
  // A GPU need not be there to be explained, and its kernels use none of the host's threads.
  runtime::Settings settings = context.settings_for(Device::cpu());
  if (function.device() != Device::cpu()) settings.threads = 1;
  Explanation explanation;
  describe(runtime::design(function.graph_for(bindings.store_alignment(function.large_written)),
                           static_cast<int>(function.piece->words.size()), target, settings, context.workers),
           target, options, context.workers, explanation);
  return explanation;
}

void refuse_empty_function() {
  throw ValueError("jit: the Function holds nothing, as it was default-constructed or moved from");
}

}  // namespace sinter::detail
