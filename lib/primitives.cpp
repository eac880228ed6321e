#include "lib/primitives.hpp"

#include "lib/context_impl.hpp"
#include "lib/node_builder.hpp"

#include <algorithm>

namespace sinter::lib {
namespace {

Ref<TensorImpl> pointwise(NodeBuilder& node, ir::Node what, const Shape& shape, const Dims& order) {
  return lazy_tensor(node.build(std::move(what), shape, order), shape, dense_strides(shape, order));
}

Ref<TensorImpl> pointwise(NodeBuilder& node, ir::Op op, DType dtype, const Shape& shape, const Dims& order) {
  return pointwise(node, {.kind = ir::NodeKind::map, .dtype = dtype, .op = op}, shape, order);
}

Operand positions(DType dtype, std::int64_t count) {
  return {
      Expression::make({.kind = ir::NodeKind::iota, .dtype = dtype, .extents = {count}}, {}, std::nullopt),
      0};
}

Tensor filled(Name name, ir::Scalar value, const Shape& shape, std::optional<Device> device) {
  return copy(name, view(name, literal(value), shape, Strides(shape.size(), 0)), Order::row_major, device);
}

}  // namespace

bool is_weak(const Tensor& x) { return impl_of("operator", x).is_weak; }

std::optional<ir::Scalar> literal_of(const Tensor& x) { return impl_of("operator", x).literal; }

Tensor literal(ir::Scalar value) { return wrap(literal_tensor(value)); }

Shape common_shape(Name name, std::span<const Tensor> operands) {
  Shape shape;
  for (const Tensor& operand : operands) shape = broadcast_shapes(name, shape, impl_of(name, operand).shape);
  check_shape(name, shape);
  return shape;
}

Tensor map(Name name, ir::Op op, DType result, std::initializer_list<Tensor> operands) {
  return map(name, {.kind = ir::NodeKind::map, .dtype = result, .op = op}, operands);
}

Tensor map(Name name, ir::Node what, std::span<const Tensor> operands) {
  const Shape shape = common_shape(name, operands);
  NodeBuilder node(name);
  for (const Tensor& operand : operands)
    node.read(operand, broadcast_strides(name, operand.shape(), operand.strides(), shape));
  if (product(shape) == 0) return no_elements(what.dtype, node.device(), shape);
  Ref<TensorImpl> impl = pointwise(node, std::move(what), shape, node.memory_order(shape));
  impl->is_weak = std::ranges::all_of(operands, is_weak);
  return wrap(std::move(impl));
}

Tensor convert(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const auto known = literal_of(x)) return literal(known->cast(dtype));
  return map("astype", ir::Op::cast, dtype, {x});
}

Tensor copy(Name name, const Tensor& x, Order order, std::optional<Device> device) {
  const Shape& shape = impl_of(name, x).shape;
  NodeBuilder node(name);
  node.read(x, x.strides());
  if (device && !node.device()) node.place_on(*device);
  if (product(shape) == 0) return no_elements(x.dtype(), node.device(), shape);
  return wrap(pointwise(node, ir::Op::cast, x.dtype(), shape,
                        order == Order::row_major ? memory_order(shape, {}) : node.memory_order(shape)));
}

Tensor view(Name name, const Tensor& x, const Shape& shape, const Strides& strides, std::int64_t offset) {
  TensorImpl& source = impl_of(name, x);
  check_shape(name, shape);
  return wrap(source.alias(shape, strides, product(shape) == 0 ? 0 : source.offset + offset));
}

Tensor stretch(Name name, const Tensor& x, const Shape& shape) {
  Shape own = impl_of(name, x).shape;
  Strides strides = x.strides();
  while (own.size() > shape.size() && own.front() == 1) {
    own.erase(own.begin());
    strides.erase(strides.begin());
  }
  return view(name, x, shape, broadcast_strides(name, own, strides, shape));
}

Tensor rearranged(const Tensor& x) {
  TensorImpl& source = impl_of("operator", x);
  Ref<TensorImpl> result = source.alias(source.shape, source.strides, source.offset);
  result->read_only = ReadOnly::rearranged;
  return wrap(std::move(result));
}

Tensor join(Name name, std::span<const Tensor> pieces, int axis) {
  Shape shape = impl_of(name, pieces.front()).shape;
  ir::Node joined{.kind = ir::NodeKind::join, .dtype = pieces.front().dtype()};
  NodeBuilder node(name);
  shape[axis] = 0;
  for (const Tensor& piece : pieces) {
    const std::int64_t length = impl_of(name, piece).shape[axis];
    if (__builtin_add_overflow(shape[axis], length, &shape[axis]))
      throw ShapeError(std::string(name) + ": the result would have more elements than int64 can count");
    Strides strides = piece.strides();
    if (length == 1) strides[axis] = 0;
    node.read(piece, strides);
    if (length > 0) joined.ends.push_back(shape[axis]);
  }
  check_shape(name, shape);
  if (product(shape) == 0) return rearranged(no_elements(joined.dtype, node.device(), shape));
  const Dims order = node.memory_order(shape);
  joined.number = std::ranges::find(order, axis) - order.begin();
  return rearranged(
      wrap(lazy_tensor(node.build(std::move(joined), shape, order), shape, dense_strides(shape, order))));
}

Tensor reduce(Name name, ir::Combiner combiner, const Tensor& x, const Dims& axes, bool keepdims) {
  const Shape& shape = impl_of(name, x).shape;
  const bool finds_position = combiner == ir::Combiner::argmin || combiner == ir::Combiner::argmax;
  const DType dtype = finds_position ? DType::int64 : x.dtype();
  NodeBuilder node(name);
  node.read(x, x.strides());
  Dims order = node.memory_order(shape);
  std::ranges::stable_partition(order,
                                [&](std::int64_t axis) { return std::ranges::count(axes, axis) == 0; });

  Shape kept = shape, row(shape.size(), 1);
  for (const std::int64_t axis : axes) std::swap(kept[axis], row[axis]);
  Strides strides = dense_strides(kept, order);
  if (!keepdims) {
    for (auto i = axes.size(); i-- > 0;) {
      kept.erase(&kept[axes[i]]);
      strides.erase(&strides[axes[i]]);
    }
  }
  if (product(shape) == 0) {
    const bool is_one = combiner == ir::Combiner::prod || combiner == ir::Combiner::all;
    return filled(name, ir::Scalar::of_int(dtype, is_one ? 1 : 0), kept, node.device());
  }

  if (finds_position) {
    const DType narrowest = product(row) <= ir::highest(DType::int32) ? DType::int32 : DType::int64;
    node.read(positions(narrowest, product(row)),
              broadcast_strides(name, row, row_major_strides(row), shape));
  }
  const ir::Node reduction{.kind = ir::NodeKind::reduce,
                           .dtype = dtype,
                           .combiner = combiner,
                           .number = std::ssize(shape) - std::ssize(axes)};
  return wrap(lazy_tensor(node.build(reduction, shape, order), kept, strides));
}

// The operands are read as [..., rows, 1, depth] and [..., 1, columns, depth], less what a vector lacks.
Tensor matmul(Name name, DType result, const Tensor& a, const Tensor& b) {
  Shape left = impl_of(name, a).shape, right = impl_of(name, b).shape;
  Strides left_strides = a.strides(), right_strides = b.strides();
  const bool are_matrices = left.size() > 1 && right.size() > 1;
  for (Dims* dims : {&right, &right_strides}) {
    if (dims->size() > 1) std::swap(dims->back(), dims->end()[-2]);
    if (are_matrices) dims->insert(dims->end() - 2, 1);
  }
  if (are_matrices)
    for (Dims* dims : {&left, &left_strides}) dims->insert(dims->end() - 1, 1);

  const Shape shape = broadcast_shapes(name, left, right);
  Shape kept = shape;
  kept.pop_back();
  check_shape(name, kept);
  if (std::int64_t terms = 0; __builtin_mul_overflow(product(kept), shape.back(), &terms))
    throw ShapeError(std::string(name) + ": the product would have more terms than int64 can count");

  NodeBuilder node(name);
  node.read(a, broadcast_strides(name, left, left_strides, shape));
  node.read(b, broadcast_strides(name, right, right_strides, shape));
  if (product(shape) == 0) return filled(name, ir::Scalar::of_int(result, 0), kept, node.device());
  const ir::Node sum{.kind = ir::NodeKind::reduce, .dtype = result, .number = std::ssize(kept)};
  return wrap(lazy_tensor(node.build(sum, shape, memory_order(shape, {})), kept, row_major_strides(kept)));
}

Tensor scan(Name name, ir::Combiner combiner, const Tensor& x, int axis) {
  const Shape& shape = impl_of(name, x).shape;
  if (shape[axis] == 1 || product(shape) == 0) return copy(name, x, Order::like_source);
  NodeBuilder node(name);
  node.read(x, x.strides());
  const Dims order = node.memory_order(shape);
  const ir::Node running{.kind = ir::NodeKind::scan,
                         .dtype = x.dtype(),
                         .combiner = combiner,
                         .number = std::ranges::find(order, axis) - order.begin()};
  return wrap(lazy_tensor(node.build(running, shape, order), shape, dense_strides(shape, order)));
}

Tensor no_elements(DType dtype, std::optional<Device> device, const Shape& shape) {
  Ref<TensorImpl> impl = TensorImpl::make(dtype, device.value_or(Device::cpu()), 0);
  impl->shape = shape;
  impl->strides = row_major_strides(shape);
  impl->own_storage.start_with(Memory{.device = *impl->own_storage.device});
  return wrap(std::move(impl));
}

Tensor iota(Name name, std::int64_t count, Device device) {
  NodeBuilder node(name);
  node.place_on(device);
  if (count == 0) return no_elements(DType::int64, device, {0});
  node.read(positions(DType::int64, count), {1});
  return wrap(pointwise(node, ir::Op::cast, DType::int64, {count}, {0}));
}

}  // namespace sinter::lib
