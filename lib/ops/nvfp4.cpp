#include "lib/ops/nvfp4.hpp"

#include "lib/layout.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/indexing.hpp>
#include <sinter/views.hpp>

#include <fmt/format.h>

#include <bit>

namespace sinter::lib::nvfp4 {
namespace {

constexpr double least_block_scale = 0x1p-9;

// In the low byte of an int32. The codes count in halves up to 2, in ones up to 4 and then in twos, so the
// code is the least of three counts. Adding 2^23 rounds each, and leaves it in the low bits.
Tensor encode(const Tensor& x, const Tensor& divisor) {
  constexpr float whole = 0x1p23F;
  const Tensor magnitude = abs(x / divisor);
  const auto count = [&](const Tensor& steps, float first) {
    return bitcast(steps + (whole + first), DType::int32);
  };
  const Tensor code = minimum(minimum(count(magnitude * 2, 0), count(magnitude, 2)),
                              minimum(count(magnitude * 0.5, 4), std::bit_cast<std::int32_t>(whole + 7)));
  return code | ((bitcast(x, DType::int32) >> 28) & 8);
}

// From the low four bits of an int16. In the place of a float16's bits they are too small by a power of two.
Tensor decode(const Tensor& code) {
  const Tensor half = bitcast(((code & 7) << 9) | ((code & 8) << 12), DType::float16);
  return convert(half, DType::float32) * 0x1p14;
}

}  // namespace

// A block is reduced as 8 pairs, and so has the axes of its bytes, which can then share its kernel.
ScaledTensor pack(Name name, const Tensor& x, int axis, const Tensor& scale) {
  if (x.ndim() == max_rank)
    throw ShapeError(fmt::format("{}: NVFP4 takes up to {} axes, but the shape is {}", name, max_rank - 1,
                                 to_string(x.shape())));
  Shape bytes = x.shape(), blocks = x.shape();
  bytes[axis] /= 2;
  blocks[axis] /= block_size;
  Shape pairs = blocks;
  pairs.insert(pairs.begin() + axis + 1, block_bytes);
  const Tensor first = reshape(slice(x, axis, 0, {}, 2), pairs);
  const Tensor second = reshape(slice(x, axis, 1, {}, 2), pairs);
  const std::int64_t within_block = axis - x.ndim();
  const Tensor outer =
      convert(scale.ndim() < -within_block ? scale : expand_dims(scale, within_block), DType::float32);

  // Magnitudes are ordered as their bits are, with NaN last, and integers are compared sooner.
  const Tensor larger = maximum(bitcast(abs(first), DType::int32), bitcast(abs(second), DType::int32));
  const Tensor top = bitcast(reduce(name, ir::Combiner::max, larger, {axis + 1}, true), DType::float32);
  const Tensor block_scales =
      convert(maximum(top / (largest_value * outer), least_block_scale), DType::float8_e4m3fn);
  const Tensor divisor = convert(block_scales, DType::float32) * outer;
  const Tensor values = convert(encode(first, divisor) | (encode(second, divisor) << 4), DType::uint8);
  return {reshape(values, bytes), scale, reshape(block_scales, blocks)};
}

// These gathers follow from `arange`, so they become part of the address.
Tensor unpack(Name name, const Tensor& values, const Tensor& block_scales, int axis) {
  Shape along(values.ndim() - axis, 1);
  along[0] = 2 * values.shape(axis);
  const Tensor position = iota(name, along[0], values.device());
  const Tensor pair = convert(take(values, floor_divide(position, 2), axis), DType::int16);
  const Tensor code = where(reshape(position % 2 < 1, along), pair, pair >> 4);
  return decode(code) * convert(take(block_scales, floor_divide(position, block_size), axis), DType::float32);
}

}  // namespace sinter::lib::nvfp4
