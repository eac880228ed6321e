// Arithmetic on shapes and strides.
#pragma once

#include "ir/support.hpp"

#include <sinter/dtype.hpp>
#include <sinter/shape.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace sinter::lib {

inline constexpr std::size_t max_rank = 16;

// Throws ShapeError for a negative extent, too many axes, or more elements than int64 can count.
void check_shape(std::string_view name, const Shape& shape);

// Throws MemoryError if the size in bytes is past int64.
std::int64_t byte_size(std::int64_t elements, DType dtype);

// The axis counted from the front. Throws ShapeError unless it is in [-rank, rank).
int check_axis(std::string_view name, std::int64_t axis, std::size_t rank);

// The shape that both broadcast to. Throws ShapeError, giving both, if there is none.
Shape broadcast_shapes(std::string_view name, const Shape& a, const Shape& b);

// The strides with which a tensor is read as `target`. Throws ShapeError if it does not broadcast to that.
Strides broadcast_strides(std::string_view name, const Shape& shape, const Strides& strides,
                          const Shape& target);

Strides row_major_strides(const Shape& shape);
bool is_row_major(const Shape& shape, const Strides& strides);

// The axes from outermost to innermost in memory. Earlier strides decide first; a zero stride has no say.
Dims memory_order(const Shape& shape, std::span<const Strides> strides);
// The strides of a dense tensor whose axes lie in that order.
Strides dense_strides(const Shape& shape, const Dims& order);

// The offsets, from its first element, between which a tensor's elements lie.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

inline Reach reach_of(const Shape& shape, const Strides& strides) {
  Reach reach{0, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    const std::int64_t span = (shape[axis] - 1) * strides[axis];
    reach.begin += std::min<std::int64_t>(span, 0);
    reach.end += std::max<std::int64_t>(span, 0);
  }
  return reach;
}

// Whether the elements fill their reach, each place once.
bool is_dense(const Shape& shape, const Strides& strides);

// Whether two elements may lie in the same place.
bool overlaps_itself(const Shape& shape, const Strides& strides);

}  // namespace sinter::lib
