// The reference evaluator's views. Each copies its elements.
#include "test/support/expr.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace test {
namespace {

Array strided(const Expr& x, const Ints& shape, const Ints& strides, std::int64_t first = 0) {
  Array result{shape, x.dtype(), {}};
  for (const std::int64_t offset : offsets(shape, strides, first))
    result.elements.push_back(x.array().elements[offset]);
  return result;
}

template <class Build>
Recipe view_of(const Expr& x, std::string text, const Build& build) {
  return {std::move(text), {x}, [build](const Tensors& t, sn::Device) { return build(t[0]); }};
}

}  // namespace

Expr reshape(const Expr& x, const Ints& shape) {
  Ints known = shape;
  if (const auto open = std::ranges::find(known, -1); open != known.end())
    *open = size_of(x.shape()) / -size_of(shape);
  return {{known, x.dtype(), x.array().elements},
          view_of(x, "reshape", [shape](const sn::Tensor& t) { return sn::reshape(t, shape); })};
}

Expr transpose(const Expr& x, const Ints& axes) {
  Ints shape;
  Ints strides;
  for (std::int64_t i = 0; i < x.ndim(); ++i) {
    const std::size_t source = axis_position(axes.empty() ? -1 - i : axes[i], x.ndim());
    shape.push_back(x.shape()[source]);
    strides.push_back(dense_strides(x.shape())[source]);
  }
  return {strided(x, shape, strides),
          view_of(x, "transpose " + sn::to_string(axes),
                  [axes](const sn::Tensor& t) { return sn::transpose(t, listed_or_all(axes)); })};
}

Expr broadcast_to(const Expr& x, const Ints& shape) {
  return {{shape, x.dtype(), as_operand(x, x.dtype(), shape)},
          view_of(x, "broadcast_to", [shape](const sn::Tensor& t) { return sn::broadcast_to(t, shape); })};
}

Expr slice(const Expr& x, std::int64_t axis, std::optional<std::int64_t> start,
           std::optional<std::int64_t> stop, std::int64_t step) {
  const std::size_t at = axis_position(axis, x.ndim());
  const std::int64_t extent = x.shape()[at];
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto resolve = [&](std::int64_t end) {
    return std::clamp(end < 0 ? end + extent : end, lowest, highest);
  };
  const std::int64_t first = start ? resolve(*start) : (step > 0 ? lowest : highest);
  const std::int64_t last = stop ? resolve(*stop) : (step > 0 ? highest : lowest);

  Ints shape = x.shape();
  Ints strides = dense_strides(shape);
  const std::int64_t offset = first * strides[at];
  shape[at] = arange(first, last, step).shape()[0];
  strides[at] *= step;
  const auto text = [](std::optional<std::int64_t> end) { return end ? std::to_string(*end) : ""; };
  return {strided(x, shape, strides, offset),
          view_of(x, fmt::format("slice axis {} {}:{}:{}", axis, text(start), text(stop), step),
                  [=](const sn::Tensor& t) { return sn::slice(t, axis, start, stop, step); })};
}

Expr flip(const Expr& x, std::int64_t axis) {
  return {slice(x, axis, {}, {}, -1).array(),
          view_of(x, fmt::format("flip axis {}", axis),
                  [axis](const sn::Tensor& t) { return sn::flip(t, axis); })};
}

Expr concat(const Exprs& pieces, std::int64_t axis) {
  const std::size_t at = axis_position(axis, pieces[0].ndim());
  Array result{pieces[0].shape(), result_type(pieces), {}};
  result.shape[at] = 0;
  for (const Expr& piece : pieces) result.shape[at] += piece.shape()[at];
  result.elements.resize(size_of(result.shape));

  const Ints strides = dense_strides(result.shape);
  std::int64_t first = 0;
  for (const Expr& piece : pieces) {
    const std::vector<Range> elements = as_operand(piece, result.dtype, piece.shape());
    const Ints targets = offsets(piece.shape(), strides, first);
    for (std::size_t i = 0; i < targets.size(); ++i) result.elements[targets[i]] = elements[i];
    first += piece.shape()[at] * strides[at];
  }
  return {result, {fmt::format("concat axis {}", axis), pieces, [axis](const Tensors& t, sn::Device) {
                     return sn::concat(t, axis);
                   }}};
}

Expr stack(const Exprs& pieces, std::int64_t axis) {
  Ints shape = pieces[0].shape();
  shape.insert(shape.begin() + axis_position(axis, pieces[0].ndim() + 1), 1);
  Exprs slabs;
  for (const Expr& piece : pieces) slabs.push_back(reshape(piece, shape));
  return {concat(slabs, axis).array(),
          {fmt::format("stack axis {}", axis), pieces,
           [axis](const Tensors& t, sn::Device) { return sn::stack(t, axis); }}};
}

Expr tile(const Expr& x, const Ints& repeats) {
  Ints shape = x.shape();
  if (repeats.size() > shape.size()) shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  Expr tiled = reshape(x, shape);
  for (std::int64_t axis = -std::ssize(repeats); axis < 0; ++axis) {
    const std::int64_t count = repeats.end()[axis];
    tiled = count == 0 ? slice(tiled, axis, 0, 0) : concat(Exprs(count, tiled), axis);
  }
  return {tiled.array(), view_of(x, "tile " + sn::to_string(repeats),
                                 [repeats](const sn::Tensor& t) { return sn::tile(t, repeats); })};
}

Expr pad(const Expr& x, const std::vector<sn::PadWidth>& widths, const Expr& value) {
  Expr padded = x;
  std::string text = "pad";
  for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t before = widths[axis].before;
    const std::int64_t after = widths[axis].after;
    const auto fill = [&](std::int64_t width) {
      Ints shape = padded.shape();
      shape[axis] = std::max<std::int64_t>(width, 0);
      return broadcast_to(astype(value, x.dtype()), shape);
    };
    const std::int64_t first = std::max<std::int64_t>(-before, 0);
    padded = slice(concat({fill(before), padded, fill(after)}, axis), axis, first,
                   first + before + x.shape()[axis] + after);
    text += " " + sn::to_string({before, after});
  }
  return {padded.array(),
          {text, {x, value}, [widths](const Tensors& t, sn::Device) { return sn::pad(t[0], widths, t[1]); }}};
}

}  // namespace test
