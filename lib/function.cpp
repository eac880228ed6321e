// Calling a jit function. The warm path here builds no graph and, but for results, allocates nothing.
#include "jit/plan_cache.hpp"
#include "lib/context_impl.hpp"
#include "lib/evaluate.hpp"
#include "lib/traced_function.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

namespace sinter::detail {
namespace {

constexpr lib::Name name = "jit";

using Inputs = SmallVector<TensorImpl*, 16>;
using CallKey = decltype(Call::key);

// The bytes of memory that an input reaches.
struct Span {
  std::uint64_t begin;
  std::uint64_t end;
  int input;
};
using Spans = SmallVector<Span, 16>;

// What a call's tensors are, and where.
struct Bindings {
  explicit Bindings(const Call& call) {
    SmallVector<lib::Storage*, 16> pending;
    for (const Tensor* argument : call.tensors) {
      TensorImpl& tensor = lib::impl_of(name, *argument);
      inputs.push_back(&tensor);
      if (!tensor.storage().is_ready() && tensor.size() > 0) pending.push_back(&tensor.storage());
    }
    if (!pending.empty()) lib::evaluate(name, pending);
    for (TensorImpl* tensor : inputs) locate(*tensor);
  }

  void add_captured(const std::vector<Tensor>& captured) {
    for (const Tensor& tensor : captured) {
      inputs.push_back(&lib::impl_of(name, tensor));
      locate(*inputs.back());
    }
  }

  void locate(TensorImpl& tensor) {
    const lib::Storage& storage = tensor.storage();
    const lib::Reach reach = tensor.reach();
    if (reach.size() == 0) return words.push_back(0);
    if (!storage.device) return words.push_back(lib::read_scalar(storage.memory(), storage.dtype).bits);
    const std::uint64_t begin = runtime::word_of(tensor.address(reach.begin));
    spans.push_back(
        {begin, begin + reach.size() * ir::bytes_of(storage.dtype), static_cast<int>(words.size())});
    words.push_back(begin);
  }

  void append_layouts(CallKey& key) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      TensorImpl& tensor = *inputs[i];
      const std::optional<Device>& device = tensor.storage().device;
      const std::int64_t place = device
                                     ? 1 + std::countr_zero(words[i] | 16) +
                                           (static_cast<int>(device->type()) << 4) + (device->ordinal() << 8)
                                     : 0;
      key.push_back(static_cast<int>(tensor.dtype()) | int{tensor.is_weak} << 8 |
                    static_cast<int>(tensor.read_only) << 10 | std::ssize(tensor.shape) << 16 | place << 24);
      for (const std::int64_t extent : tensor.shape) key.push_back(extent);
      for (const std::int64_t stride : tensor.strides) key.push_back(stride);
    }
  }

  // Inputs that are only read may overlap as they like.
  lib::Overlaps overlaps(const std::vector<int>& written) {
    lib::Overlaps found;
    std::sort(spans.begin(), spans.end(), [](const Span& a, const Span& b) {
      return std::tie(a.begin, a.input) < std::tie(b.begin, b.input);
    });
    for (const Span *first = spans.begin(), *last = first; first != spans.end(); first = last) {
      std::uint64_t end = first->end;
      for (++last; last != spans.end() && last->begin < end; ++last) end = std::max(end, last->end);
      const auto is_written = [&](const Span& span) {
        return std::ranges::binary_search(written, span.input);
      };
      if (last - first > 1 && std::any_of(first, last, is_written)) share_memory({first, last}, end, found);
    }
    return found;
  }

  void share_memory(std::span<const Span> sharers, std::uint64_t end, lib::Overlaps& found) const {
    const Span& lowest = sharers.front();
    const DType dtype = inputs[lowest.input]->dtype();
    const auto elements_to = [&](std::uint64_t address) {
      return static_cast<std::int64_t>(address - lowest.begin) / ir::bytes_of(dtype);
    };
    found.resize(inputs.size());
    for (const Span& span : sharers) {
      if (inputs[span.input]->dtype() != dtype)
        throw ValueError(fmt::format(
            "jit: tensors of {} and {} share memory that the function writes; they must have one dtype",
            to_string(dtype), to_string(inputs[span.input]->dtype())));
      found[span.input] = {lowest.input, elements_to(end), elements_to(span.begin)};
    }
  }

  Inputs inputs;
  runtime::Words words;
  Spans spans;
};

struct Compiled {
  Compiled(lib::TracedFunction traced, ContextImpl& context) : function(std::move(traced)) {
    lib::Piece& piece = *function.piece;
    if (piece.outputs.empty()) return;
    plan.emplace(piece.graph, static_cast<int>(piece.words.size()), context.queue(function.device).target(),
                 context.options.fuse);
    piece.graph = {};
  }

  lib::TracedFunction function;
  std::optional<runtime::Plan> plan;
};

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
    CallKey& key = call.key;
    key.push_back(static_cast<int>(context.options.cpu_isa) << 1 | int{context.options.fuse});
    for (const Opaque& value : call.opaque) key.push_back(opaque_.number_of(value, call.opaque.size()));
    bindings.append_layouts(key);

    auto compiled = plans_.find_or_make<Compiled>(key, [&] { return Compiled({call, {}, {}}, context); });
    bindings.add_captured(compiled->function.captured);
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
      const runtime::Words& constants = function.piece->words;
      for (std::size_t word = bindings.words.size(); word < constants.size(); ++word)
        bindings.words.push_back(constants[word]);
      memory = compiled->plan->run(context.queue(function.device), bindings.words);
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
  describe(runtime::design(piece.graph, static_cast<int>(piece.words.size()), target,
                           lib::current_context().options.fuse),
           target, options, explanation);
  return explanation;
}

void refuse_empty_function() {
  throw ValueError("jit: the Function holds nothing, as it was default-constructed or moved from");
}

}  // namespace sinter::detail
