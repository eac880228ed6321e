// NVFP4 below its float32 scale: 4-bit floats (e2m1) in pairs, and an 8-bit scale for each block of them.
#pragma once

#include "lib/primitives.hpp"

#include <sinter/scaled.hpp>

namespace sinter::lib::nvfp4 {

inline constexpr std::int64_t block_size = 16;
inline constexpr std::int64_t block_bytes = block_size / 2;
inline constexpr double largest_value = 6;

// `x` is float32 in whole blocks along the axis. `scale` broadcasts to it, and does not vary along that.
ScaledTensor pack(Name name, const Tensor& x, int axis, const Tensor& scale);

// Each value times its block's scale, as float32. bfloat16 holds that exactly.
Tensor unpack(Name name, const Tensor& values, const Tensor& block_scales, int axis);

}  // namespace sinter::lib::nvfp4
