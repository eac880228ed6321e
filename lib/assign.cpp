// Writes. Inside a trace a write only gives its storage a new value; outside, it runs at once.
#include "ir/float8.hpp"
#include "lib/context_impl.hpp"
#include "lib/evaluate.hpp"
#include "lib/node_builder.hpp"
#include "lib/primitives.hpp"
#include "lib/trace.hpp"
#include "lib/writes.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/eval.hpp>

namespace sinter {
namespace {

using lib::Expression;
using lib::Ref;
using lib::Storage;
using lib::TensorImpl;

constexpr lib::Name name = "assign";

// Whether a narrow float may be carried with more digits than memory would hold.
bool has_excess_precision(const Tensor& x) {
  if (!ir::is_narrow_float(x.dtype()) || ir::is_float8(x.dtype()) || x.size() == 0) return false;
  const ir::NodeKind kind = lib::operand_of(name, lib::impl_of(name, x)).expression->node.kind;
  return kind != ir::NodeKind::input && kind != ir::NodeKind::scatter;
}

// The source in the target's shape and dtype. A trace may read it back without going through memory.
Tensor fitted(Tensor source, TensorImpl& target, bool traces) {
  if (source.dtype() != target.dtype()) source = astype(source, target.dtype());
  if (traces && has_excess_precision(source))
    source = lib::map(name, ir::Op::quantize, source.dtype(), {source});
  return lib::stretch(name, source, target.shape);
}

bool lies_alike(TensorImpl& target, TensorImpl& source) {
  if (source.dtype() != target.dtype() || source.shape != target.shape || target.size() == 0) return false;
  for (std::size_t axis = 0; axis < target.shape.size(); ++axis)
    if (target.shape[axis] > 1 && (target.strides[axis] != source.strides[axis] || target.strides[axis] < 0))
      return false;
  return lib::is_dense(target.shape, target.strides);
}

// The value of the target's storage after the write. `old` is its value before, or null if none of that is
// left.
Ref<Expression> after_write(TensorImpl& target, lib::Operand old, const Tensor& source) {
  const ir::Node node{.kind = old.expression ? ir::NodeKind::write : ir::NodeKind::map,
                      .dtype = target.dtype(),
                      .op = ir::Op::cast};
  lib::NodeBuilder builder(name);
  builder.place_on(*target.storage().device);
  if (old.expression) builder.read(std::move(old), target.strides);
  builder.read(source, source.strides());
  return builder.build(node, target.shape, lib::memory_order(target.shape, std::span(&target.strides, 1)));
}

void assign_in_trace(TensorImpl& target, const Tensor& value) {
  if (lib::is_whole_storage(name, target)) {
    lib::operand_of(name, target);  // refuses one that another trace has made
    return lib::Trace::place_of(name, target).storage.start_with(after_write(target, {}, value));
  }
  const lib::TracedWrite write(name, target);
  write.finish(after_write(target, write.old(), value));
}

// Memory that the program reads under another name, so that the compiler cannot know it for the target's.
bool reads_hidden_alias(const lib::Program& program, TensorImpl& target) {
  const auto begin = runtime::word_of(target.address(target.reach().begin));
  const auto end = runtime::word_of(target.address(target.reach().end));
  return std::ranges::any_of(program.statements, [&](const lib::Statement& statement) {
    const DType dtype = statement.expression->node.dtype;
    if (!statement.is_given || (statement.memory.data == target.address(0) && dtype == target.dtype()))
      return false;
    const auto first = runtime::word_of(statement.memory.data);
    return first < end && begin < first + statement.expression->elements() * ir::bytes_of(dtype);
  });
}

lib::Piece prepare_write(TensorImpl& target, Tensor source) {
  // Not the storage's own expression, which another thread's write may move to a copy.
  const Storage& storage = target.storage();
  const Ref<Expression> memory =
      Expression::in_memory(storage.memory(), storage.dtype, storage.elements, storage.device);
  const auto program_of = [&] {
    const Ref<Expression> write = after_write(target, {memory, target.offset}, source);
    return lib::program_after_transfers(std::span(&write, 1));
  };
  lib::Program program = program_of();
  if (reads_hidden_alias(program, target)) {
    source = lib::copy(name, source, lib::Order::like_source);
    eval(source);
    program = program_of();
  }
  return lib::run_all_but_last(program, *target.storage().device);
}

void copy_across_devices(TensorImpl& target, TensorImpl& source) {
  lib::evaluate(name, std::array{&target.storage(), &source.storage()});
  target.prepare_to_write();
  lib::copy_bytes(target.memory_at(target.offset), source.memory_at(source.offset),
                  lib::byte_size(target.size(), target.dtype()));
}

}  // namespace

void assign(const Tensor& target_handle, Tensor source) {
  TensorImpl& target = lib::with_values(name, target_handle);
  lib::with_values(name, source);
  lib::check_target(name, target);
  Storage& storage = target.storage();
  const Device device = *storage.device;
  const bool traces = lib::Trace::current_id() != lib::untraced;
  const bool crosses = lib::impl_of(name, source).storage().device.value_or(device) != device;
  if (crosses && !traces && lies_alike(target, lib::impl_of(name, source)))
    return copy_across_devices(target, lib::impl_of(name, source));

  source = fitted(crosses ? source.to(device) : std::move(source), target, traces);
  if (target.size() == 0) return;
  if (traces) return assign_in_trace(target, source);

  lib::evaluate(name, storage);
  // Once the source has gone, whatever still reads the old values is something that the host holds.
  lib::Piece piece = prepare_write(target, std::move(source));
  target.prepare_to_write();
  lib::run(piece, device);
}

}  // namespace sinter
