#include "lib/eigen/translate.hpp"

#include "ir/dtype.hpp"
#include "ir/support.hpp"
#include "lib/primitives.hpp"

#include <sinter/sinter.hpp>

#include <algorithm>
#include <limits>

namespace sinter::lib::eigen {
namespace {

constexpr Name name = "Eigen expression";
constexpr double infinity = std::numeric_limits<double>::infinity();

Dims after_first(const Dims& parameters) { return {parameters.begin() + 1, parameters.end()}; }

// `change(x, dims)`, which counts elements in row-major order, made to count them in either.
Tensor in_order(bool column_major, Tensor (*change)(const Tensor&, const Dims&), const Tensor& x, Dims dims) {
  if (!column_major) return change(x, dims);
  std::ranges::reverse(dims);
  return transpose(change(transpose(x), dims));
}

Tensor window(const Tensor& x, const Dims& ranges) {
  Shape shape = x.shape();
  Strides strides = x.strides();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    offset += ranges[3 * axis] * strides[axis];
    shape[axis] = ranges[3 * axis + 1];
    if (shape[axis] > 1) strides[axis] *= ranges[3 * axis + 2];
  }
  return view(name, x, shape, strides, offset);
}

Tensor chip(const Tensor& x, std::int64_t axis, std::int64_t position) {
  return squeeze(slice(x, axis, position, position + 1), axis);
}

// An axis of one element is repeated by a stride of 0, and only the others are tiled.
Tensor repeat(const Tensor& x, bool column_major, const Shape& shape) {
  Dims counts(shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (x.shape()[axis] > 1) counts[axis] = shape[axis] / x.shape()[axis];
  const bool tiles = counts != Dims(shape.size(), 1);
  return broadcast_to(tiles ? in_order(column_major, tile, x, counts) : x, shape);
}

Tensor padded(const Tensor& x, const Dims& parameters, const Tensor& value) {
  std::vector<PadWidth> widths;
  for (std::size_t i = 0; i < parameters.size(); i += 2) widths.push_back({parameters[i], parameters[i + 1]});
  return pad(x, widths, value);
}

Tensor identity(const Shape& shape, Device device) {
  return transpose(expand_dims(arange(shape[1], {}, device), 1) == arange(shape[0], {}, device));
}

// Eigen steps from the end that is larger in size, and gives both ends exactly.
Tensor linspaced(const Tensor& first, const Tensor& last, const Shape& shape, Device device) {
  const std::int64_t count = product(shape), steps = std::max<std::int64_t>(count - 1, 1);
  const Tensor i = arange(count, {}, device), step = (last - first) / steps;
  const Tensor up = where(i == steps, last, first + i * step),
               down = where(i == 0, first, last - (steps - i) * step);
  return reshape(where(abs(last) < abs(first), down, up), shape);
}

// The value that never wins a maximum, or a minimum.
Tensor never_wins(DType dtype, bool maximum) {
  if (ir::is_float(dtype)) return maximum ? -infinity : infinity;
  return maximum ? ir::lowest(dtype) : ir::highest(dtype);
}

Tensor reduce(const Operation& operation, const Tensor& x) {
  const Dims axes = after_first(operation.parameters);
  const ReduceOptions options{.keepdims = operation.parameters[0] != 0, .dtype = operation.dtype};
  std::int64_t length = 1;
  for (const std::int64_t axis : axes) length *= x.shape()[axis];
  const auto or_identity = [&](const Tensor& elements, bool maximum) {
    if (length > 0) return maximum ? max(elements, axes, options) : min(elements, axes, options);
    return full(sum(x, axes, options).shape(), never_wins(x.dtype(), maximum), x.dtype(), x.device());
  };

  switch (operation.op) {
    case Op::sum: return sum(x, axes, options);
    case Op::product: return prod(x, axes, options);
    case Op::mean:
      return ir::is_float(x.dtype()) ? mean(x, axes, options) : trunc_divide(sum(x, axes, options), length);
    case Op::smallest: return or_identity(x, false);
    case Op::largest: return or_identity(x, true);
    case Op::all: return all(x, axes, options);
    case Op::any: return any(x, axes, options);
    default: {
      const Tensor largest = or_identity(abs(x), true);
      const Tensor scale = where(isfinite(largest) & (largest > 0), largest, 1), scaled = x / scale;
      return scale * sqrt(sum(scaled * scaled, axes, options));
    }
  }
}

// In Eigen only a value that beats the type's last finite one can win, so NaN never does.
Tensor position(bool maximum, const Tensor& x, bool column_major, std::int64_t axis) {
  Tensor contenders = x;
  if (ir::is_float(x.dtype())) contenders = where(isnan(x), never_wins(x.dtype(), maximum), x);
  if (axis < 0 && column_major) contenders = transpose(contenders);
  const Axes axes = axis < 0 ? Axes() : Axes(axis);
  return maximum ? argmax(contenders, axes) : argmin(contenders, axes);
}

Tensor scan(bool multiplies, Tensor x, std::int64_t axis, bool exclusive) {
  if (exclusive && x.size() > 0) {
    std::vector<PadWidth> widths(x.ndim());
    widths[axis] = {1, -1};
    x = pad(x, widths, multiplies ? 1 : 0);
  }
  return multiplies ? cumprod(x, axis, {.dtype = x.dtype()}) : cumsum(x, axis, {.dtype = x.dtype()});
}

}  // namespace

bool rearranges(Op op) {
  return op == Op::window || op == Op::chip || op == Op::permute || op == Op::reshape;
}

Tensor rearrange(const Operation& operation, const Tensor& x) {
  const Dims& parameters = operation.parameters;
  switch (operation.op) {
    case Op::window: return window(x, parameters);
    case Op::chip: return chip(x, parameters[0], parameters[1]);
    case Op::permute: return transpose(x, parameters);
    default: return in_order(parameters[0] != 0, reshape, x, after_first(parameters));
  }
}

Translation::Translation(std::span<const Operation> operations, std::vector<Tensor> leaves, Device device)
    : operations_(operations),
      leaves_(std::move(leaves)),
      device_(device),
      is_skipped_(operations.size()),
      values_(operations.size()) {
  for (std::size_t id = operations.size(); id-- > 0;) {
    const Op op = operations[id].op;
    const bool skips = op == Op::select || op == Op::window || op == Op::chip || op == Op::take;
    if (skips || is_skipped_[id])
      for (const Id operand : operations[id].operands) is_skipped_[operand] = true;
  }
}

Tensor Translation::value_of(Id id) {
  if (!values_[id]) {
    const Operation& operation = operations_[id];
    const Tensor value = translate(id);
    // Eigen rounds a narrow float after every operator.
    const bool moves_only =
        operation.op == Op::input || rearranges(operation.op) || operation.op == Op::repeat;
    const bool rounds = ir::is_narrow_float(operation.dtype) && !moves_only;
    values_[id] = rounds || value.dtype() != operation.dtype ? astype(value, operation.dtype) : value;
  }
  return *values_[id];
}

Tensor Translation::translate(Id id) {
  const Operation& operation = operations_[id];
  const Dims& parameters = operation.parameters;
  std::vector<Tensor> x;
  for (const Id operand : operation.operands) x.push_back(value_of(operand));
  if (rearranges(operation.op)) return rearrange(operation, x[0]);

  switch (operation.op) {
    case Op::input: return leaves_[id];
    case Op::number: return broadcast_to(astype(leaves_[id], operation.dtype).to(device_), parameters);
    case Op::identity: return identity(parameters, device_);
    case Op::linspaced: return linspaced(x[0], x[1], parameters, device_);
    case Op::repeat: return repeat(x[0], parameters[0] != 0, after_first(parameters));
    case Op::pad: return padded(x[0], parameters, x[1]);
    case Op::concat: return concat(x, parameters[0]);
    // The positions were checked when they were copied.
    case Op::take: return take(x[0], x[1], parameters[0], {.check_bounds = false});
    case Op::sum:
    case Op::product:
    case Op::mean:
    case Op::smallest:
    case Op::largest:
    case Op::all:
    case Op::any:
    case Op::stable_norm: return reduce(operation, x[0]);
    case Op::argmin:
    case Op::argmax: return position(operation.op == Op::argmax, x[0], parameters[0] != 0, parameters[1]);
    case Op::cumsum:
    case Op::cumprod: return scan(operation.op == Op::cumprod, x[0], parameters[0], parameters[1] != 0);
    case Op::contract: return contract(x[0], x[1], parameters);
    case Op::inverse:
    case Op::divide:
    case Op::remainder:
      // `(b != 0).select(a / b, 0)` divides by no zero in Eigen.
      if (is_skipped_[id] && ir::is_integer(operation.dtype)) x.back() = where(x.back() == 0, 1, x.back());
      [[fallthrough]];
    default: return pointwise(operation, x);
  }
}

void Translation::assign(Id target, Id value) {
  write(target, value_of(value));
  // Later statements read the new elements.
  std::ranges::fill(values_, std::nullopt);
}

// A reshape or a concatenation may be no view, so its operands take the values in their own shapes.
void Translation::write(Id target, const Tensor& value) {
  const Operation& operation = operations_[target];
  const auto& operands = operation.operands;
  if (operation.op == Op::reshape) {
    write(operands[0], in_order(operation.parameters[0] != 0, reshape, value, value_of(operands[0]).shape()));
  } else if (operation.op == Op::concat) {
    const std::int64_t axis = operation.parameters[0];
    // A view would see the first write.
    const auto parts =
        split(copy(name, value, Order::like_source), {value_of(operands[0]).shape(axis)}, axis);
    for (const int i : {0, 1}) write(operands[i], parts[i]);
  } else {
    sinter::assign(value_of(target), value);
  }
}

}  // namespace sinter::lib::eigen
