#include "lib/layout.hpp"

#include "ir/dtype.hpp"
#include "ir/region.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace sinter::lib {
namespace {

Dims axes_of(const Shape& shape) {
  Dims axes(shape.size(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// The axes with more than one element, from the smallest stride up.
Dims by_stride(const Shape& shape, const Strides& strides) {
  Dims axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] > 1) axes.push_back(static_cast<std::int64_t>(axis));
  std::ranges::sort(axes, {}, [&](std::int64_t axis) { return std::abs(strides[axis]); });
  return axes;
}

}  // namespace

void check_shape(std::string_view name, const Shape& shape) {
  if (shape.size() > max_rank)
    throw ShapeError(fmt::format("{}: rank {} is above the limit of {}", name, shape.size(), max_rank));
  // Zeros are left out, so that the strides of an empty tensor fit as well.
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0)
      throw ShapeError(fmt::format("{}: shape {} has a negative extent", name, to_string(shape)));
    if (extent > 0 && __builtin_mul_overflow(elements, extent, &elements))
      throw ShapeError(
          fmt::format("{}: shape {} has more elements than int64 can count", name, to_string(shape)));
  }
}

std::int64_t byte_size(std::int64_t elements, DType dtype) {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(elements, ir::bytes_of(dtype), &bytes))
    throw MemoryError(fmt::format("out of memory: {} elements of {} take more bytes than int64 can count",
                                  elements, to_string(dtype)));
  return bytes;
}

int check_axis(std::string_view name, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count)
    throw ShapeError(fmt::format("{}: axis {} is out of range for a tensor of rank {}", name, axis, rank));
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Shape broadcast_shapes(std::string_view name, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  std::int64_t* extent = result.end() - shorter.size();
  for (const std::int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (*extent != other && other != 1)
      throw ShapeError(
          fmt::format("{}: shapes {} and {} do not broadcast: extents {} and {} differ and neither is 1",
                      name, to_string(a), to_string(b), std::min(*extent, other), std::max(*extent, other)));
    ++extent;
  }
  return result;
}

Strides broadcast_strides(std::string_view name, const Shape& shape, const Strides& strides,
                          const Shape& target) {
  const auto mismatch = [&] {
    return ShapeError(
        fmt::format("{}: shape {} does not broadcast to {}", name, to_string(shape), to_string(target)));
  };
  if (shape.size() > target.size()) throw mismatch();
  Strides result(target.size(), 0);
  const std::size_t added = target.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == target[added + axis]) {
      result[added + axis] = strides[axis];
    } else if (shape[axis] != 1) {
      throw mismatch();
    }
  }
  return result;
}

Strides row_major_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  if (product(shape) == 0) return true;
  const Strides wanted = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] > 1 && strides[axis] != wanted[axis]) return false;
  return true;
}

Dims memory_order(const Shape& shape, std::span<const Strides> strides) {
  // Positive if `a` lies inside `b`, zero if no operand says.
  const auto inside = [&](std::int64_t a, std::int64_t b) -> std::int64_t {
    if (shape[a] == 1 || shape[b] == 1) return 0;
    for (const Strides& operand : strides)
      if (operand[a] != 0 && operand[b] != 0 && std::abs(operand[a]) != std::abs(operand[b]))
        return std::abs(operand[b]) - std::abs(operand[a]);
    return 0;
  };
  // An insertion sort that steps over undecided pairs, since the relation is not a total order.
  Dims order = axes_of(shape);
  for (std::size_t next = order.size(); next-- > 0;) {
    std::size_t at = next;
    for (std::size_t other = next + 1; other < order.size(); ++other) {
      const std::int64_t verdict = inside(order[at], order[other]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[std::exchange(at, other)], order[other]);
    }
  }
  return order;
}

Strides dense_strides(const Shape& shape, const Dims& order) {
  Strides strides = shape;
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<std::int64_t>(shape[order[i]], 1);
  }
  return strides;
}

bool is_dense(const Shape& shape, const Strides& strides) {
  if (product(shape) == 0) return true;
  std::int64_t covered = 1;
  for (const std::int64_t axis : by_stride(shape, strides)) {
    if (std::abs(strides[axis]) != covered) return false;
    covered *= shape[axis];
  }
  return true;
}

bool overlaps_itself(const Shape& shape, const Strides& strides) {
  return product(shape) != 0 &&
         ir::may_repeat({0, {shape.begin(), shape.end()}, {strides.begin(), strides.end()}});
}

}  // namespace sinter::lib
