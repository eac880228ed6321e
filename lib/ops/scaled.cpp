// Scaled tensors: making them, reading them and multiplying them, all from operators that fuse.
#include "ir/float8.hpp"
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/matmul.hpp"
#include "lib/ops/nvfp4.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/scaled.hpp>
#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace sinter {
namespace {

using lib::Name;
namespace nvfp4 = lib::nvfp4;

constexpr double largest_e4m3 = 448;
constexpr double largest_e5m2 = 57344;

std::string describe(const Tensor& x) {
  return fmt::format("{} {}", to_string(x.dtype()), to_string(x.shape()));
}

void check_scale(Name name, const Tensor& scale, const Shape& shape) {
  lib::check_tensor(name, scale);
  if (!lib::is_weak(scale) && scale.dtype() != DType::float32)
    throw DTypeError(
        fmt::format("{}: the scale of a tensor of shape {} must be a number or float32, but is {}", name,
                    to_string(shape), describe(scale)));
  const Shape& own = scale.shape();
  const auto fits = [](std::int64_t extent, std::int64_t wanted) { return extent == 1 || extent == wanted; };
  if (own.size() > shape.size() || !std::equal(own.begin(), own.end(), shape.end() - own.size(), fits))
    throw ShapeError(fmt::format("{}: a scale of shape {} does not broadcast to its tensor's shape {}", name,
                                 to_string(own), to_string(shape)));
}

// The axis counts from the end.
void check_constant_along(Name name, const Tensor& scale, const Shape& shape, std::int64_t axis) {
  if (scale.ndim() >= -axis && scale.shape(axis) != 1)
    throw ShapeError(
        fmt::format("{}: a scale may not vary along the axis that is summed over, but has shape {} for axis "
                    "{} of shape {}",
                    name, to_string(scale.shape()), axis + std::ssize(shape), to_string(shape)));
}

// An empty axis fits as well as any, and leaves the shape as it is.
int packed_axis(Name name, const Shape& values, const Shape& block_scales) {
  for (int axis = 0; axis < std::ssize(values); ++axis) {
    Shape blocks = values;
    blocks[axis] /= nvfp4::block_bytes;
    if (values[axis] % nvfp4::block_bytes == 0 && blocks == block_scales) return axis;
  }
  throw ShapeError(
      fmt::format("{}: NVFP4 values of shape {} need block scales that are 8 times shorter along one axis, "
                  "not of shape {}",
                  name, to_string(values), to_string(block_scales)));
}

// A scaled tensor whose parts fit together.
class Checked {
 public:
  Checked(Name name, const ScaledTensor& x) : name_(name), x_(x) {
    lib::check_tensor(name, x.values);
    shape_ = x.values.shape();
    if (x.block_scales) {
      lib::check_tensor(name, *x.block_scales);
      if (x.values.dtype() != DType::uint8 || x.block_scales->dtype() != DType::float8_e4m3fn)
        throw DTypeError(
            fmt::format("{}: NVFP4 has uint8 values and float8_e4m3fn block scales, not {} and {}", name,
                        describe(x.values), describe(*x.block_scales)));
      packed_axis_ = packed_axis(name, shape_, x.block_scales->shape());
      if (__builtin_mul_overflow(shape_[packed_axis_], 2, &shape_[packed_axis_]))
        throw ShapeError(fmt::format("{}: NVFP4 values of shape {} have more elements than int64 can count",
                                     name, to_string(x.values.shape())));
    } else if (!ir::is_float8(x.values.dtype())) {
      throw DTypeError(fmt::format(
          "{}: the values must be float8, or uint8 with block scales, but are {}; make them with quantize",
          name, describe(x.values)));
    }
    check_scale(name, x.scale, shape_);
  }

  // Of the tensor that it stands for.
  const Shape& shape() const { return shape_; }

  // All but `scale`, in a narrow float that holds it exactly.
  Tensor unscaled() const {
    if (!x_.block_scales) return x_.values;
    return lib::convert(nvfp4::unpack(name_, x_.values, *x_.block_scales, packed_axis_), DType::bfloat16);
  }

  // The scale as it applies to a product that sums over this axis, which counts from the end.
  Tensor scale_of_sums(std::int64_t axis, bool keeps_axis) const {
    check_constant_along(name_, x_.scale, shape_, axis);
    const Tensor scale = lib::convert(x_.scale, DType::float32);
    return keeps_axis || scale.ndim() < -axis ? scale : squeeze(scale, axis);
  }

 private:
  Name name_;
  ScaledTensor x_;
  Shape shape_;
  int packed_axis_ = 0;
};

double largest_of(ScaledFormat format) {
  switch (format) {
    case ScaledFormat::float8_e4m3fn: return largest_e4m3;
    case ScaledFormat::float8_e5m2: return largest_e5m2;
    case ScaledFormat::nvfp4: return largest_e4m3 * nvfp4::largest_value;
  }
  throw ValueError(fmt::format("quantize: {} is not a value of ScaledFormat", static_cast<int>(format)));
}

Tensor scale_for(Name name, const Tensor& x, double largest, const QuantizeOptions& options) {
  const bool per_row = options.scaling == Scaling::per_row;
  if (!per_row && options.scaling != Scaling::per_tensor)
    throw ValueError(
        fmt::format("{}: {} is not a value of Scaling", name, static_cast<int>(options.scaling)));
  const Dims along_row = lib::reduced_axes(name, options.axis, x.shape().size());

  if (options.scale) {
    check_scale(name, *options.scale, x.shape());
    if (const std::optional<ir::Scalar> number = lib::literal_of(*options.scale)) {
      const double value = number->cast(DType::float32).as_float();
      if (value <= 0 || !std::isfinite(value))
        throw ValueError(fmt::format("{}: the scale must be positive and finite as float32, but is {}", name,
                                     ir::to_string(*number)));
    }
    return *options.scale;
  }
  const Dims axes = per_row ? along_row : lib::chosen_axes(name, {}, x.shape().size());
  const Tensor top = lib::reduce(name, ir::Combiner::max, abs(x), axes, per_row);
  return where(top == 0, 1, maximum(top / largest, std::numeric_limits<float>::min()));
}

}  // namespace

ScaledTensor quantize(const Tensor& x, ScaledFormat format, const QuantizeOptions& options) {
  constexpr Name name = "quantize";
  const Tensor source = lib::ordinary(name, x);
  lib::check_floating(name, source.dtype());
  const Tensor wide = lib::cast(name, source, DType::float32);
  const double largest = largest_of(format);
  const Tensor scale = scale_for(name, wide, largest, options);

  if (format == ScaledFormat::nvfp4) {
    const int axis = lib::check_axis(name, options.axis, wide.shape().size());
    if (wide.shape(axis) % nvfp4::block_size != 0)
      throw ShapeError(
          fmt::format("{}: NVFP4 needs a multiple of 16 values along axis {}, but the shape is {}", name,
                      axis, to_string(wide.shape())));
    check_constant_along(name, scale, wide.shape(), axis - wide.ndim());
    return nvfp4::pack(name, wide, axis, scale);
  }
  const Tensor scaled = lib::apply(name, ir::Op::div, DType::float32, wide, scale);
  // Only e4m3 saturates by itself.
  if (format == ScaledFormat::float8_e4m3fn) return {lib::cast(name, scaled, DType::float8_e4m3fn), scale};
  return {lib::cast(name, clip(scaled, -largest, largest), DType::float8_e5m2), scale};
}

Tensor dequantize(const ScaledTensor& x, std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(DType::float32);
  constexpr Name name = "dequantize";
  const Checked checked(name, x);
  ir::check_dtype(name, dtype);
  lib::check_floating(name, dtype);
  const Tensor product = lib::apply(name, ir::Op::mul, ir::compute_type(dtype), checked.unscaled(),
                                    lib::convert(x.scale, DType::float32));
  return lib::as_requested(name, product, dtype);
}

ScaledTensor matrix_transpose(const ScaledTensor& x) {
  const Checked checked("matrix_transpose", x);
  ScaledTensor turned{matrix_transpose(x.values), x.scale};
  if (x.scale.ndim() > 0)
    turned.scale = x.scale.ndim() == 1 ? expand_dims(x.scale, 1) : matrix_transpose(x.scale);
  if (x.block_scales) turned.block_scales = matrix_transpose(*x.block_scales);
  return turned;
}

Tensor scaled_matmul(const ScaledTensor& a, const ScaledTensor& b, const MatmulOptions& options) {
  constexpr Name name = "scaled_matmul";
  const Checked left(name, a), right(name, b);
  lib::check_product(name, left.shape(), right.shape());
  // Between matrices, the place of one's summed axis is taken by the other's rows or columns.
  const bool are_matrices = left.shape().size() > 1 && right.shape().size() > 1;
  const Tensor left_scale = left.scale_of_sums(-1, are_matrices);
  const Tensor right_scale = right.scale_of_sums(right.shape().size() > 1 ? -2 : -1, are_matrices);

  Tensor sums = lib::matmul(name, DType::float32, left.unscaled(), right.unscaled());
  for (const Tensor& scale : {left_scale, right_scale})
    sums = lib::map(name, ir::Op::mul, DType::float32, {sums, scale});
  return lib::as_requested(name, sums, options.dtype);
}

}  // namespace sinter
