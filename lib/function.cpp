// Calling a jit function. The warm path here builds no graph and, but for results, allocates nothing.
#include "jit/plan_cache.hpp"
#include "lib/bindings.hpp"
#include "lib/context_impl.hpp"
#include "lib/traced_function.hpp"

#include <algorithm>
#include <list>

namespace sinter::detail {
namespace {

using lib::Bindings;

struct Compiled {
  Compiled(lib::TracedFunction traced, ContextImpl& context) : function(std::move(traced)) {
    lib::Piece& piece = *function.piece;
    if (piece.outputs.empty()) return;
    plan.emplace(piece.graph, static_cast<int>(piece.words.size()), context.queue(function.device).target(),
                 context.settings_for(function.device), context.workers);
    piece.graph = {};
  }

  lib::TracedFunction function;
  std::optional<runtime::Plan> plan;
};

void announce_reads(ContextImpl& context, const lib::TracedFunction& function, const Bindings& bindings) {
  SmallVector<const runtime::Owner*, 32> read;
  const auto add = [&](const lib::Memory& memory) {
    if (lib::is_tracked(memory) && memory.device == function.device) read.push_back(&memory.owner);
  };
  for (TensorImpl* input : bindings.inputs)
    if (input->storage().is_ready()) add(input->storage().memory());
  for (const lib::Memory& constant : function.piece->inputs) add(constant);
  if (!read.empty()) context.queue(function.device).announce(read, runtime::Use::read);
}

// Numbers the values that only their own operator== can compare, so that they fit in a key.
class OpaqueValues {
 public:
  std::int64_t number_of(const Opaque& wanted, std::size_t per_call) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(known_, [&](const Known& known) {
      return known.equal == wanted.equal && wanted.equal(known.value.get(), wanted.value);
    });
    if (found != known_.end()) {
      known_.splice(known_.begin(), known_, found);
    } else {
      known_.push_front({wanted.equal, wanted.clone(wanted.value), next_number_++});
      if (known_.size() / per_call > static_cast<std::size_t>(runtime::PlanCache::limit()) + 1)
        known_.pop_back();
    }
    return known_.front().number;
  }

 private:
  struct Known {
    decltype(Opaque::equal) equal;
    std::shared_ptr<const void> value;
    std::int64_t number;
  };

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
    auto& key = call.key;
    key.push_back(context.fingerprint());
    for (const Opaque& value : call.opaque) key.push_back(opaque_.number_of(value, call.opaque.size()));
    bindings.append_layouts(key);

    auto compiled = plans_.find_or_make<Compiled>(key, [&] { return Compiled({call, {}, {}}, context); });
    if (!compiled->function.captured.empty()) bindings.add_captured(compiled->function.captured);
    // What a function writes is known only once it has been traced.
    if (!compiled->function.written.empty()) {
      if (const lib::Overlaps overlaps = bindings.overlaps(compiled->function.written); !overlaps.empty()) {
        for (const auto& overlap : overlaps)
          for (const std::int64_t word :
               {overlap ? overlap->lowest : std::int64_t{-1}, overlap ? overlap->offset : 0})
            key.push_back(word);
        compiled = plans_.find_or_make<Compiled>(
            key, [&] { return Compiled({call, compiled->function.captured, overlaps}, context); });
        bindings = Bindings(call);
        bindings.add_captured(compiled->function.captured);
      }
    }

    const lib::TracedFunction& function = compiled->function;
    for (const int input : function.written) bindings.inputs[input]->prepare_to_write();
    std::vector<runtime::Allocation> memory;
    if (compiled->plan) {
      if (function.device != Device::cpu()) announce_reads(context, function, bindings);
      const runtime::Words& constants = function.piece->words;
      for (std::size_t word = bindings.words.size(); word < constants.size(); ++word)
        bindings.words.push_back(constants[word]);
      memory = compiled->plan->run(context.queue(function.device), bindings.words, context.workers,
                                   context.options.trial_log);
    }
    if (!function.results.empty() || !function.lengths.empty())
      function.make_results(bindings.inputs, std::move(memory), call.results);
  }

 private:
  runtime::PlanCache plans_;
  OpaqueValues opaque_;
};

PlanTable::PlanTable() : impl_(std::make_unique<Impl>()) {}

PlanTable::~PlanTable() = default;

bool PlanTable::run(Call& call) {
  if (lib::Trace::current() != nullptr) return false;
  impl_->run(call);
  return true;
}

Explanation explain(const Call& call, const ExplainOptions& options) {
  Bindings bindings(call);
  lib::TracedFunction function(call, {}, {});
  const std::vector<Tensor> captured = function.captured;
  bindings.add_captured(captured);
  if (const lib::Overlaps overlaps = bindings.overlaps(function.written); !overlaps.empty())
    function = {call, captured, overlaps};

  const runtime::Target& target = lib::target_for(options.target, function.device);
  const lib::Piece& piece = *function.piece;
  Explanation explanation;
  ContextImpl& context = lib::current_context();
  describe(runtime::design(piece.graph, static_cast<int>(piece.words.size()), target,
                           context.settings_for(function.device), context.workers),
           target, options, context.workers, explanation);
  return explanation;
}

void refuse_empty_function() {
  throw ValueError("jit: the Function holds nothing, as it was default-constructed or moved from");
}

}  // namespace sinter::detail
