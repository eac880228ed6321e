#include "lib/ops/promotion.hpp"

#include "ir/float8.hpp"
#include "lib/ops/checks.hpp"

#include <sinter/error.hpp>

#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sinter::lib {
namespace {

bool holds(DType integer, std::int64_t value) {
  return ir::lowest(integer) <= value && value <= ir::highest(integer);
}

// Whether the value, less any fraction, is in the integer type's range.
bool holds(DType integer, ir::Scalar value) {
  if (!ir::is_float(value.dtype)) return holds(integer, value.as_int());
  const double whole = std::trunc(value.as_float());
  return static_cast<double>(ir::lowest(integer)) <= whole &&
         whole < static_cast<double>(ir::highest(integer)) + 1;
}

// Between operands of equal rank. Integers give the narrowest type that holds both ranges.
DType common(DType a, DType b) {
  if (ir::category_of(a) != ir::category_of(b)) return ir::category_of(a) > ir::category_of(b) ? a : b;
  if (a == b) return a;
  if (ir::is_float(a)) return a == DType::float64 || b == DType::float64 ? DType::float64 : DType::float32;
  const std::int64_t lowest = std::min(ir::lowest(a), ir::lowest(b));
  const std::int64_t highest = std::max(ir::highest(a), ir::highest(b));
  for (const DType candidate : {DType::int16, DType::uint16, DType::int32, DType::uint32})
    if (holds(candidate, lowest) && holds(candidate, highest)) return candidate;
  return DType::int64;
}

// The higher rank decides, unless the lower one has a higher category.
DType outrank(DType higher, DType lower) {
  return ir::category_of(lower) > ir::category_of(higher) ? lower : higher;
}

}  // namespace

DType promote(Name name, std::span<const Tensor> operands) {
  // bool gives way to every other dtype, so it also stands for a rank with no operands.
  DType with_axes = DType::bool_;
  DType without_axes = DType::bool_;
  DType weak = DType::bool_;
  for (const Tensor& x : operands) {
    check_tensor(name, x);
    check_computable(name, x.dtype());
    DType& rank = is_weak(x) ? weak : x.ndim() == 0 ? without_axes : with_axes;
    rank = common(rank, x.dtype());
  }
  if (std::ranges::all_of(operands, is_weak)) return weak;
  return outrank(with_axes, outrank(without_axes, default_dtype(weak)));
}

DType promote_moved(Name name, std::span<const Tensor> operands) {
  for (const Tensor& x : operands) check_tensor(name, x);
  const auto stored = std::ranges::find_if(operands, ir::is_float8, &Tensor::dtype);
  if (stored == operands.end()) return promote(name, operands);
  for (const Tensor& x : operands)
    if (!is_weak(x) && x.dtype() != stored->dtype())
      throw DTypeError(fmt::format("{}: {} does not promote with {}; convert one with astype", name,
                                   to_string(stored->dtype()), to_string(x.dtype())));
  return stored->dtype();
}

DType promote_to_float(Name name, std::initializer_list<Tensor> operands) {
  const DType dtype = promote(name, operands);
  if (ir::is_float(dtype)) return dtype;
  return std::ranges::all_of(operands, is_weak) ? DType::float64 : DType::float32;
}

Tensor ordinary(Name name, const Tensor& x) {
  check_tensor(name, x);
  return is_weak(x) ? copy(name, convert(x, default_dtype(x.dtype())), Order::row_major) : x;
}

Tensor operand(const Tensor& x, DType dtype) {
  if (ir::is_float8(x.dtype()) || ir::is_float8(dtype)) return convert(x, dtype);
  return ir::compute_type(x.dtype()) == ir::compute_type(dtype) ? x : widen(x, dtype);
}

Tensor widen(const Tensor& x, DType dtype) { return convert(x, ir::compute_type(dtype)); }

Tensor quantize(Name name, const Tensor& x) {
  check_tensor(name, x);
  if (!ir::is_narrow_float(x.dtype()) || ir::is_float8(x.dtype()) || literal_of(x)) return x;
  return map(name, ir::Op::quantize, x.dtype(), {x});
}

Tensor cast(Name name, const Tensor& x, DType dtype) {
  const Tensor source = quantize(name, x);
  // An 8-bit float is never carried with more digits, and fits in every wider one.
  const bool has_float8 = ir::is_float8(dtype) || ir::is_float8(source.dtype());
  if (!ir::is_narrow_float(dtype) || has_float8 || source.dtype() == dtype || literal_of(source))
    return convert(source, dtype);
  return map(name, ir::Op::quantize, dtype, {operand(source, dtype)});
}

Tensor as_requested(Name name, const Tensor& x, std::optional<DType> dtype) {
  if (!dtype) return x;
  ir::check_dtype(name, *dtype);
  return *dtype == x.dtype() ? x : cast(name, x, *dtype);
}

Tensor elements_of(Name name, const Tensor& x, std::optional<DType> dtype) {
  return as_requested(name, ordinary(name, x), dtype);
}

Tensor summands(Name name, const Tensor& x, std::optional<DType> dtype) {
  const Tensor elements = elements_of(name, x, dtype);
  return dtype || ir::is_float(elements.dtype()) ? elements : convert(elements, DType::int64);
}

Tensor flattened(Name name, const Tensor& x) { return reshape(ordinary(name, x), {-1}); }

bool may_wrap(const Tensor& x, DType dtype) {
  if (!is_weak(x) || !ir::is_integer(x.dtype()) || !ir::is_integer(dtype)) return false;
  const std::optional<ir::Scalar> value = literal_of(x);
  return value ? !holds(dtype, *value) : dtype != DType::int64;
}

Tensor fit(Name name, const Tensor& x, DType dtype) {
  if (!ir::is_integer(dtype)) return x;
  if (const std::optional<ir::Scalar> value = literal_of(x); value && !holds(dtype, *value))
    throw ValueError(fmt::format("{}: {} does not fit in {}, which holds {} to {}", name,
                                 ir::to_string(*value), to_string(dtype), ir::lowest(dtype),
                                 ir::highest(dtype)));
  if (!may_wrap(x, dtype)) return x;
  const Tensor raised = apply(name, ir::Op::max, DType::int64, x, ir::lowest(dtype));
  return apply(name, ir::Op::min, DType::int64, raised, ir::highest(dtype));
}

Tensor truth(Name name, const Tensor& x) {
  check_tensor(name, x);
  check_computable(name, x.dtype());
  return convert(quantize(name, x), DType::bool_);
}

Tensor apply(Name name, ir::Op op, DType dtype, const Tensor& a, const Tensor& b) {
  return map(name, op, dtype, {operand(a, dtype), operand(b, dtype)});
}

Tensor unchanged(Name name, const Tensor& x) { return is_weak(x) ? x : copy(name, x, Order::like_source); }

}  // namespace sinter::lib
