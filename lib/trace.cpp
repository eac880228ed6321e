#include "lib/trace.hpp"

#include "lib/node_builder.hpp"
#include "lib/program.hpp"

#include <fmt/format.h>

namespace sinter::lib {
namespace {

constinit std::atomic<TraceId> last_id = untraced;
constinit thread_local Trace* current_trace = nullptr;

}  // namespace

int alignment_at(TensorImpl& tensor, std::int64_t element) {
  const std::uint64_t start = tensor.storage().is_ready() ? runtime::word_of(tensor.address(0)) : 0;
  return alignment_of(start + element * ir::bytes_of(tensor.dtype()), 0);
}

void refuse_traced(Name name, TraceId trace) {
  if (trace == Trace::current_id())
    throw TraceError(
        fmt::format("{}: a traced tensor cannot be read, since it has no value until the jit function is "
                    "called; return it instead, or choose with where()",
                    name));
  throw TraceError(
      fmt::format("{}: a traced tensor has escaped from its jit function; return it instead", name));
}

void check_untraced(Name name, Storage& storage) {
  if (storage.is_ready() || storage.is_placeholder) return;
  if (const TraceId trace = storage.expression()->trace; trace != untraced) refuse_traced(name, trace);
}

Trace::Trace() : id_(++last_id), outer_(std::exchange(current_trace, this)) {}

Trace::~Trace() { current_trace = outer_; }

Trace* Trace::current() { return current_trace; }

TraceId Trace::current_id() { return current_trace == nullptr ? untraced : current_trace->id_; }

// What the body borrows is a new storage on each trace, so it goes by its memory.
Trace::CaptureKey Trace::key_of(const Storage& storage) {
  const bool borrowed_by_body = storage.is_borrowed && storage.born_in != untraced;
  return {borrowed_by_body ? static_cast<const void*>(storage.memory().data) : &storage, storage.elements,
          storage.dtype};
}

Place Trace::place_of(Name name, TensorImpl& tensor) {
  Storage& own = with_values(name, tensor).storage();
  Trace* trace = current_trace;
  if (trace == nullptr || !own.device || (own.born_in == trace->id_ && !own.is_borrowed))
    return {own, tensor.offset};
  check_untraced(name, own);
  if (!trace->captures_.contains(key_of(own)))
    trace->add_input(wrap(tensor.alias({own.elements}, {1}, 0)), std::nullopt, true);
  TensorImpl& stand_in = impl_of(name, trace->inputs_[trace->captures_.at(key_of(own))].stand_in);
  return {stand_in.storage(), stand_in.offset + tensor.offset};
}

bool Trace::is_written(const Input& input) {
  TensorImpl& stand_in = impl_of("jit", input.stand_in);
  return stand_in.storage().expression()->node.is_computed();
}

void Trace::check_unwritten(Name name, const Storage& storage) {
  if (current_trace == nullptr) return;
  const auto capture = current_trace->captures_.find(key_of(storage));
  if (capture != current_trace->captures_.end() && is_written(current_trace->inputs_[capture->second]))
    refuse_traced(name, current_trace->id_);
}

void Trace::add_input(const Tensor& actual, const std::optional<Overlap>& overlap, bool captured) {
  TensorImpl& tensor = impl_of("jit", actual);
  const Reach reach = tensor.reach();
  const auto [word, elements, offset] =
      overlap.value_or(Overlap{static_cast<int>(inputs_.size()), reach.size(), 0});
  const std::optional<Device> device = tensor.storage().device;

  Ref<TensorImpl>& whole = storages_[word];
  if (!whole) {
    ir::Node node{.kind = device ? ir::NodeKind::input : ir::NodeKind::scalar,
                  .dtype = tensor.dtype(),
                  .number = word,
                  .extents = {elements}};
    if (device && elements > 0) node.alignment = alignment_at(tensor, reach.begin - offset);
    whole = lazy_tensor(Expression::make(std::move(node), {}, device, id_), {elements}, {1});
    in_memory_[&whole->storage()] = whole->storage().expression();
  }
  Ref<TensorImpl> stand_in = whole->alias(tensor.shape, tensor.strides, offset + tensor.offset - reach.begin);
  stand_in->is_weak = tensor.is_weak;
  stand_in->read_only = tensor.read_only;
  if (captured) captures_[key_of(tensor.storage())] = inputs_.size();
  inputs_.push_back({actual, wrap(std::move(stand_in))});
}

Ref<Expression> Trace::in_memory(Storage& storage) {
  const auto entry = in_memory_.find(&storage);
  if (entry == in_memory_.end()) return {};
  Ref<Expression>& array = entry->second;
  if (Ref<Expression> value = storage.expression(); value.get() != array.get()) {
    array = overwrite(array, std::move(value));
    storage.start_with(array);
  }
  return array;
}

}  // namespace sinter::lib
