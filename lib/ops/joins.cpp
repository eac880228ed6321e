// Rearrangements that no strides can express. They are lazy copies, which fuse like any other operator.
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace sinter {
namespace {

using lib::Name;

// The tensors in their common dtype.
std::vector<Tensor> pieces_of(Name name, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) throw ValueError(fmt::format("{}: needs at least one tensor", name));
  std::vector<Tensor> pieces;
  pieces.reserve(tensors.size());
  for (const Tensor& x : tensors) pieces.push_back(lib::ordinary(name, x));
  const DType dtype = lib::promote_moved(name, pieces);
  for (Tensor& piece : pieces) piece = lib::convert(piece, dtype);
  return pieces;
}

[[noreturn]] void refuse_piece(Name name, std::string_view rule, const std::vector<Tensor>& pieces,
                               std::size_t i) {
  throw ShapeError(fmt::format("{}: {}, but tensor 0 has shape {} and tensor {} has shape {}", name, rule,
                               to_string(pieces[0].shape()), i, to_string(pieces[i].shape())));
}

// The shape of `x` repeated, with the two lists aligned at their ends.
Shape tiled_shape(const Shape& shape, const Dims& repeats) {
  Shape result = shape;
  while (result.size() < repeats.size()) result.insert(result.begin(), 1);
  std::int64_t* extent = result.end() - repeats.size();
  for (const std::int64_t count : repeats) {
    if (count < 0)
      throw ShapeError(fmt::format("tile: repeats {} include a negative one", to_string(repeats)));
    if (__builtin_mul_overflow(*extent, count, extent))
      throw ShapeError(fmt::format("tile: shape {} repeated {} times has an extent past int64",
                                   to_string(shape), to_string(repeats)));
    ++extent;
  }
  lib::check_shape("tile", result);
  return result;
}

// `x` without the elements that negative widths remove.
Tensor crop(const Tensor& x, int axis, std::int64_t before, std::int64_t after) {
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t front = std::min<std::int64_t>(before, 0);
  const std::int64_t back = std::min<std::int64_t>(after, 0);
  if (extent + front < 0 || extent + front + back < 0)
    throw ShapeError(fmt::format("pad: widths {} and {} remove more than the {} elements of axis {}", before,
                                 after, extent, axis));
  return front < 0 || back < 0 ? slice(x, axis, -front, extent + back) : x;
}

// `x` with a border of `fill` at each end whose width is positive.
Tensor surround(const Tensor& x, int axis, std::int64_t before, std::int64_t after, const Tensor& fill) {
  const auto border = [&](std::int64_t width) {
    Shape shape = x.shape();
    shape[axis] = width;
    return lib::view("pad", fill, shape, Strides(shape.size(), 0));
  };
  std::vector<Tensor> pieces{x};
  if (before > 0) pieces.insert(pieces.begin(), border(before));
  if (after > 0) pieces.push_back(border(after));
  return lib::join("pad", pieces, axis);
}

}  // namespace

Tensor concat(const std::vector<Tensor>& tensors, Integer axis) {
  const std::vector<Tensor> pieces = pieces_of("concat", tensors);
  Shape expected = pieces[0].shape();
  const int along = lib::check_axis("concat", axis, expected.size());
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    const Shape& shape = pieces[i].shape();
    if (shape.size() == expected.size()) expected[along] = shape[along];
    if (shape != expected)
      refuse_piece("concat", fmt::format("shapes may differ only along axis {}", along), pieces, i);
  }
  return lib::join("concat", pieces, along);
}

Tensor stack(const std::vector<Tensor>& tensors, Integer axis) {
  std::vector<Tensor> pieces = pieces_of("stack", tensors);
  Shape shape = pieces[0].shape();
  for (std::size_t i = 1; i < pieces.size(); ++i)
    if (pieces[i].shape() != shape) refuse_piece("stack", "shapes must be equal", pieces, i);
  const int along = lib::check_axis("stack", axis, shape.size() + 1);
  shape.insert(shape.begin() + along, 1);
  lib::check_shape("stack", shape);
  for (Tensor& piece : pieces) piece = reshape(piece, shape);
  return lib::join("stack", pieces, along);
}

Tensor tile(const Tensor& x, const Dims& repeats) {
  const Tensor source = lib::ordinary("tile", x);
  const Shape shape = tiled_shape(source.shape(), repeats);
  // In row-major order, tiling an axis repeats each block that starts at it. Going an axis at a time takes
  // three axes, where all at once would take twice the rank.
  Tensor result = lib::copy("tile", source, lib::Order::row_major);
  std::int64_t block = 1;
  for (std::size_t back = 1; back <= repeats.size() && product(shape) != 0; ++back) {
    const std::int64_t count = repeats[repeats.size() - back];
    block *= shape[shape.size() - back] / count;
    if (count > 1) {
      const Tensor repeated = lib::view("tile", result, {result.size() / block, count, block}, {block, 0, 1});
      result = lib::copy("tile", repeated, lib::Order::row_major);
    }
    block *= count;
  }
  return lib::view("tile", lib::rearranged(result), shape, lib::row_major_strides(shape));
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const Tensor& value) {
  Tensor result = lib::ordinary("pad", x);
  const std::size_t rank = result.shape().size();
  if (widths.size() != 1 && widths.size() != rank)
    throw ShapeError(fmt::format("pad: shape {} takes one width, or one for each axis, not {}",
                                 to_string(result.shape()), widths.size()));
  lib::check_tensor("pad", value);
  if (value.ndim() != 0)
    throw ShapeError(
        fmt::format("pad: the value must be a scalar, not of shape {}", to_string(value.shape())));
  const DType dtype = result.dtype();
  const Tensor fill =
      lib::copy("pad", lib::cast("pad", lib::fit("pad", value, dtype), dtype), lib::Order::row_major);

  bool is_new = false;
  for (int axis = 0; axis < static_cast<int>(rank); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before == 0 && after == 0) continue;
    result = crop(result, axis, before, after);
    is_new = before > 0 || after > 0;
    if (is_new) result = surround(result, axis, before, after, fill);
  }
  return is_new ? result : lib::rearranged(lib::copy("pad", result, lib::Order::row_major));
}

}  // namespace sinter
