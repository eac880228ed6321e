// Tensors that are formulas, and so need no memory.
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/create.hpp>
#include <sinter/elementwise.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace sinter {
namespace {

using lib::Name;

Tensor filled(Name name, const Shape& shape, const Tensor& value, std::optional<DType> dtype,
              std::optional<Device> device) {
  lib::check_shape(name, shape);
  lib::check_tensor(name, value);
  const DType type = dtype.value_or(lib::is_weak(value) ? lib::default_dtype(value.dtype()) : value.dtype());
  ir::check_dtype(name, type);
  // Even a single element gets a device, so that it can be assigned into.
  if (!device && lib::literal_of(value)) device = Device::cpu();
  Tensor source =
      lib::copy(name, lib::cast(name, lib::fit(name, value, type), type), lib::Order::row_major, device);
  if (device) source = source.to(*device);
  const Strides strides = lib::broadcast_strides(name, source.shape(), source.strides(), shape);
  return lib::copy(name, lib::view(name, source, shape, strides), lib::Order::row_major);
}

// start, start + step, ... short of stop.
struct Progression {
  ir::Scalar start;
  ir::Scalar stop;
  ir::Scalar step;

  bool has_float() const {
    return ir::is_float(start.dtype) || ir::is_float(stop.dtype) || ir::is_float(step.dtype);
  }

  std::string refusal(std::string_view rule) const {
    return fmt::format("arange: {}, but start is {}, stop {} and step {}", rule, ir::to_string(start),
                       ir::to_string(stop), ir::to_string(step));
  }

  std::int64_t count() const {
    if (step.as_float() == 0) throw ValueError(refusal("the step must not be 0"));
    if (!std::isfinite(start.as_float()) || !std::isfinite(stop.as_float()) ||
        !std::isfinite(step.as_float()))
      throw ValueError(refusal("every argument must be finite"));
    const std::uint64_t count = has_float() ? float_count() : integer_count();
    if (count > std::numeric_limits<std::int64_t>::max())
      throw ShapeError(refusal("the length must fit in int64"));
    return static_cast<std::int64_t>(count);
  }

  std::uint64_t float_count() const {
    const double count = std::ceil((stop.as_float() - start.as_float()) / step.as_float());
    return static_cast<std::uint64_t>(std::clamp(count, 0.0, 0x1p63));
  }

  // Unsigned, since the distance between two int64 may not be one.
  std::uint64_t integer_count() const {
    const bool rises = step.as_int() > 0;
    const std::int64_t low = (rises ? start : stop).as_int();
    const std::int64_t high = (rises ? stop : start).as_int();
    if (low >= high) return 0;
    const auto stride = static_cast<std::uint64_t>(step.as_int());
    return (static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) - 1) /
               (rises ? stride : -stride) +
           1;
  }
};

ir::Scalar number_of(const Tensor& x) {
  const std::optional<ir::Scalar> value = lib::literal_of(x);
  if (!value) internal_error("arange was given something other than a number");
  return *value;
}

}  // namespace

Tensor zeros(const Shape& shape, std::optional<DType> dtype, Device device) {
  return filled("zeros", shape, 0, dtype.value_or(DType::float32), device);
}

Tensor ones(const Shape& shape, std::optional<DType> dtype, Device device) {
  return filled("ones", shape, 1, dtype.value_or(DType::float32), device);
}

Tensor full(const Shape& shape, const Tensor& value, std::optional<DType> dtype,
            std::optional<Device> device) {
  return filled("full", shape, value, dtype, device);
}

Tensor detail::arange(const Tensor& start, const Tensor& stop, const Tensor& step, std::optional<DType> dtype,
                      Device device) {
  const Progression progression{number_of(start), number_of(stop), number_of(step)};
  const DType exact = progression.has_float() ? DType::float64 : DType::int64;
  const DType result = dtype.value_or(lib::default_dtype(exact));
  ir::check_dtype("arange", result);
  if (result == DType::bool_) throw DTypeError("arange: needs an integer or floating-point dtype, not bool");
  Tensor values = lib::convert(lib::iota("arange", progression.count(), device), exact);
  if (progression.step.as_float() != 1) values = values * step;
  // A float always adds its start, which makes the -0 of a falling step 0.
  if (progression.has_float() || progression.start.as_int() != 0) values = values + start;
  return lib::cast("arange", values, result);
}

}  // namespace sinter
