// Tensors of 8-bit and 4-bit floats, with the scales that restore their size.
#pragma once

#include <sinter/matmul.hpp>
#include <sinter/tensor.hpp>

#include <cstdint>
#include <optional>
#include <tuple>

namespace sinter {

/// Later releases may add more.
enum class ScaledFormat : std::uint8_t { float8_e4m3fn, float8_e5m2, nvfp4 };

/// Stands for `values * block_scales * scale`. It can be a parameter or a result of a jit function.
struct ScaledTensor {
  /// A float8 dtype. For NVFP4 uint8, with two e2m1 values in each byte, the first in its low half.
  Tensor values;
  /// A number, or float32 that broadcasts to the shape that the tensor stands for.
  Tensor scale = 1.0;
  /// For NVFP4 alone: one float8_e4m3fn for every 16 values. The values are packed along the one axis where
  /// this is 8 times shorter than `values`.
  std::optional<Tensor> block_scales = {};
};

enum class Scaling : std::uint8_t { per_tensor, per_row };

struct QuantizeOptions {
  Scaling scaling = Scaling::per_tensor;
  /// The axis that a product will sum over. Rows and NVFP4's blocks run along it.
  Integer axis = -1;
  /// A scale to use, in place of the one that takes the largest magnitude to the format's largest value.
  std::optional<Tensor> scale = {};
};

/// Rounds to nearest, and values beyond the format's range to its ends.
SINTER_API ScaledTensor quantize(const Tensor& x, ScaledFormat format, const QuantizeOptions& options = {});
SINTER_API Tensor dequantize(const ScaledTensor& x, std::optional<DType> dtype = {});

/// Swaps the last two axes. The parts alias those of `x`.
SINTER_API ScaledTensor matrix_transpose(const ScaledTensor& x);

/// The `matmul` of what the operands stand for, by default as float32. No `scale` may vary along the axis
/// that is summed over.
SINTER_API Tensor scaled_matmul(const ScaledTensor& a, const ScaledTensor& b,
                                const MatmulOptions& options = {});

namespace detail {
inline auto members_of(const ScaledTensor& x) { return std::tie(x.values, x.scale, x.block_scales); }
}  // namespace detail

}  // namespace sinter
