// Strided views: each works out a shape, strides and an offset over the memory of its operand.
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace sinter {
namespace {

using lib::Name;

// `shape` with its -1, if it has one, replaced by the extent that gives the size of `x`.
Shape complete(const Tensor& x, const Shape& shape) {
  const auto refusal = [&](std::string_view why) {
    return ShapeError(
        fmt::format("reshape: shape {} cannot become {}: {}", to_string(x.shape()), to_string(shape), why));
  };
  if (std::ranges::count(shape, -1) > 1) throw refusal("only one extent may be -1");
  Shape result = shape;
  std::int64_t* const open = std::ranges::find(result, -1);
  if (open != result.end()) *open = 1;
  lib::check_shape("reshape", result);
  if (open != result.end()) {
    if (product(result) == 0) throw refusal("beside a 0, the -1 could be any extent");
    *open = x.size() / product(result);
  }
  if (product(result) != x.size()) throw refusal(fmt::format("it must hold exactly {} elements", x.size()));
  return result;
}

// The strides that read `x` in row-major order under another shape, if there are any. From the innermost axis
// out, axes of `x` that step evenly through memory form runs, and each new axis must lie within one run.
std::optional<Strides> restride(const Tensor& x, const Shape& shape) {
  if (x.size() == 0) return lib::row_major_strides(shape);
  Strides strides = shape;
  std::size_t next = x.shape().size();
  std::int64_t stride = 1;
  std::int64_t left_in_run = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (left_in_run % shape[axis] != 0) {
      --next;
      if (x.shape()[next] == 1) continue;
      if (left_in_run == 1) stride = x.strides()[next];
      if (x.strides()[next] != stride * left_in_run) return std::nullopt;
      left_in_run *= x.shape()[next];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left_in_run /= shape[axis];
  }
  return strides;
}

Tensor pick_axes(Name name, const Tensor& x, const Dims& axes) {
  Shape shape;
  Strides strides;
  for (const std::int64_t axis : axes) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(x.strides()[axis]);
  }
  return lib::view(name, x, shape, strides);
}

// One end of a slice, as Python clamps it.
std::int64_t slice_end(std::int64_t given, std::int64_t extent, bool backwards) {
  const std::int64_t position = given < 0 ? given + extent : given;
  return backwards ? std::clamp<std::int64_t>(position, -1, extent - 1)
                   : std::clamp<std::int64_t>(position, 0, extent);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Tensor source = lib::ordinary("reshape", x);
  const Shape target = complete(source, shape);
  if (const std::optional<Strides> strides = restride(source, target))
    return lib::view("reshape", source, target, *strides);
  return lib::view("reshape", lib::rearranged(lib::copy("reshape", source, lib::Order::row_major)), target,
                   lib::row_major_strides(target));
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  const Tensor source = lib::ordinary("transpose", x);
  const std::size_t rank = source.shape().size();
  Dims order = lib::chosen_axes("transpose", {}, rank);
  std::ranges::reverse(order);
  order = axes.listed().value_or(order);
  if (order.size() != rank)
    throw ShapeError(fmt::format("transpose: axes {} must name each axis of shape {} once", to_string(order),
                                 to_string(source.shape())));
  return pick_axes("transpose", source, lib::check_axes("transpose", order, rank));
}

Tensor matrix_transpose(const Tensor& x) {
  const Tensor source = lib::ordinary("matrix_transpose", x);
  Dims order = lib::chosen_axes("matrix_transpose", {}, source.shape().size());
  if (order.size() < 2)
    throw ShapeError(
        fmt::format("matrix_transpose: needs at least two axes, but the shape is {}", to_string(x.shape())));
  std::swap(order.back(), order[order.size() - 2]);
  return pick_axes("matrix_transpose", source, order);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  const Tensor source = lib::ordinary("broadcast_to", x);
  lib::check_shape("broadcast_to", shape);
  return lib::view("broadcast_to", source, shape,
                   lib::broadcast_strides("broadcast_to", source.shape(), source.strides(), shape));
}

Tensor slice(const Tensor& x, Integer axis, std::optional<Integer> start, std::optional<Integer> stop,
             Integer step) {
  const Tensor source = lib::ordinary("slice", x);
  Shape shape = source.shape();
  Strides strides = source.strides();
  const int along = lib::check_axis("slice", axis, shape.size());
  if (step == 0) throw ValueError("slice: the step must not be 0");

  const std::int64_t extent = shape[along];
  const bool backwards = step < 0;
  const std::int64_t first = slice_end(start.value_or(backwards ? extent : 0), extent, backwards);
  const std::int64_t end = slice_end(stop.value_or(backwards ? -extent - 1 : extent), extent, backwards);
  const bool is_empty = backwards ? first <= end : first >= end;
  shape[along] = is_empty ? 0 : (end - first + (backwards ? 1 : -1)) / step + 1;

  const std::int64_t offset = product(shape) == 0 ? 0 : first * strides[along];
  // A step that is never taken may be too long to multiply.
  if (shape[along] > 1) strides[along] *= step;
  return lib::view("slice", source, shape, strides, offset);
}

Tensor flip(const Tensor& x, const Axes& axes) {
  const Tensor source = lib::ordinary("flip", x);
  Strides strides = source.strides();
  std::int64_t offset = 0;
  for (const std::int64_t axis : lib::chosen_axes("flip", axes, strides.size())) {
    if (source.size() == 0 || source.shape()[axis] == 1) continue;
    offset += (source.shape()[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return lib::view("flip", source, source.shape(), strides, offset);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const Tensor source = lib::ordinary("squeeze", x);
  const Shape& shape = source.shape();
  const Dims chosen = lib::chosen_axes("squeeze", axes, shape.size());
  Dims kept;
  for (std::int64_t axis = 0; axis < source.ndim(); ++axis) {
    const bool is_chosen = std::ranges::binary_search(chosen, axis);
    if (is_chosen && shape[axis] == 1) continue;
    if (is_chosen && axes.listed())
      throw ShapeError(fmt::format("squeeze: axis {} of shape {} has extent {}, not 1", axis,
                                   to_string(shape), shape[axis]));
    kept.push_back(axis);
  }
  return pick_axes("squeeze", source, kept);
}

Tensor expand_dims(const Tensor& x, const Axes& axes) {
  const Tensor source = lib::ordinary("expand_dims", x);
  const std::optional<Dims>& listed = axes.listed();
  if (!listed) throw ShapeError("expand_dims: the new axes must be listed");
  Shape shape = source.shape();
  for (const std::int64_t axis : lib::chosen_axes("expand_dims", axes, shape.size() + listed->size()))
    shape.insert(shape.begin() + axis, 1);
  lib::check_shape("expand_dims", shape);
  return reshape(source, shape);
}

std::vector<Tensor> split(const Tensor& x, const Dims& indices, Integer axis) {
  lib::check_tensor("split", x);
  lib::check_axis("split", axis, x.shape().size());
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t index : indices)
    parts.push_back(slice(x, axis, std::exchange(start, index), index));
  parts.push_back(slice(x, axis, start));
  return parts;
}

std::vector<Tensor> detail::split_evenly(const Tensor& x, Integer sections, Integer axis) {
  lib::check_tensor("split", x);
  const int along = lib::check_axis("split", axis, x.shape().size());
  const std::int64_t count = sections;
  constexpr std::int64_t max_sections = 1 << 24;
  if (count < 1 || count > max_sections)
    throw ValueError(
        fmt::format("split: needs at least 1 section and at most {}, not {}", max_sections, count));
  if (x.shape()[along] % count != 0)
    throw ShapeError(fmt::format("split: axis {} of shape {} does not divide into {} equal sections", along,
                                 to_string(x.shape()), count));
  const std::int64_t length = x.shape()[along] / count;
  std::vector<Tensor> parts;
  parts.reserve(count);
  for (std::int64_t part = 0; part < count; ++part)
    parts.push_back(slice(x, along, part * length, (part + 1) * length));
  return parts;
}

Tensor ascontiguousarray(const Tensor& x) {
  const Tensor source = lib::ordinary("ascontiguousarray", x);
  return lib::is_row_major(source.shape(), source.strides())
             ? source
             : lib::copy("ascontiguousarray", source, lib::Order::row_major);
}

}  // namespace sinter
