#include "lib/node_builder.hpp"

#include "lib/context_impl.hpp"
#include "lib/trace.hpp"

#include <fmt/format.h>

namespace sinter::lib {
namespace {

Ref<Expression> over_all_elements(ir::NodeKind kind, Expression::Operands operands) {
  const ir::Node node{.kind = kind, .dtype = operands[0]->node.dtype, .op = ir::Op::cast};
  const std::int64_t elements = operands[0]->elements();
  NodeBuilder builder("assign");
  for (Ref<Expression>& operand : operands) builder.read(Operand{std::move(operand), 0}, {1});
  return builder.build(node, {elements}, {0});
}

}  // namespace

Ref<Expression> copy_of(Ref<Expression> source) {
  return over_all_elements(ir::NodeKind::map, {std::move(source)});
}

Ref<Expression> overwrite(Ref<Expression> old, Ref<Expression> source) {
  return over_all_elements(ir::NodeKind::write, {std::move(old), std::move(source)});
}

Operand operand_of(Name name, TensorImpl& tensor) {
  if (const auto& literal = tensor.owner().literal) {
    const ir::Node constant{.kind = ir::NodeKind::constant,
                            .dtype = literal->dtype,
                            .number = static_cast<std::int64_t>(literal->bits)};
    return {Expression::make(constant, {}, std::nullopt), 0};
  }
  const auto [storage, offset] = Trace::place_of(name, tensor);
  Ref<Expression> expression = storage.expression(tensor.reach());
  if (expression->trace != untraced && expression->trace != Trace::current_id())
    refuse_traced(name, expression->trace);
  return {std::move(expression), offset};
}

bool is_whole_storage(Name name, TensorImpl& tensor) {
  const auto [storage, offset] = Trace::place_of(name, tensor);
  return offset == 0 && tensor.size() == storage.elements && is_dense(tensor.shape, tensor.strides);
}

void NodeBuilder::read(const Tensor& tensor, Strides strides) {
  TensorImpl& impl = with_values(name_, tensor);
  agree_on(impl.storage().device);
  if (impl.size() > 0) read(operand_of(name_, impl), std::move(strides));
}

void NodeBuilder::read(Operand operand, Strides strides) {
  agree_on(operand.expression->device);
  operands_.push_back(std::move(operand.expression));
  strides_.push_back(std::move(strides));
  offsets_.push_back(operand.offset);
}

void NodeBuilder::place_on(Device device) {
  // Tracing needs no device: the function may only be explained or exported.
  if (Trace::current() == nullptr) current_context().queue(device);
  agree_on(device);
}

void NodeBuilder::agree_on(std::optional<Device> device) {
  if (device && device_ && device != device_)
    throw DeviceError(
        fmt::format("{}: the operands must be on one device, but are on {} and {}; move one with to()", name_,
                    to_string(*device_), to_string(*device)));
  if (device) device_ = device;
}

Ref<Expression> NodeBuilder::build(ir::Node node, const Shape& shape, const Dims& order) {
  for (const std::int64_t axis : order) node.extents.push_back(shape[axis]);
  node.operands.resize(operands_.size());
  for (std::size_t k = 0; k < operands_.size(); ++k) {
    node.operands[k].offset = offsets_[k];
    for (const std::int64_t axis : order) node.operands[k].strides.push_back(strides_[k][axis]);
  }
  coalesce(node);
  // Only a single value can do without a device.
  if (!device_ && node.points() > node.reduced_points()) device_ = Device::cpu();
  return Expression::make(std::move(node), std::move(operands_), device_);
}

}  // namespace sinter::lib
