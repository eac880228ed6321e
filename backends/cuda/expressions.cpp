#include "backends/cuda/expressions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

namespace sinter::cuda {
namespace {

using ir::Op;
using Operands = std::span<const std::string>;

std::string call(std::string_view function, Operands x) {
  return fmt::format("{}({})", function, fmt::join(x, ", "));
}

std::string infix(std::string_view symbol, Operands x) { return fmt::format("{} {} {}", x[0], symbol, x[1]); }

// Signed overflow is undefined, and so is that of small unsigned types, which are promoted to int.
std::string wrapping(DType dtype, std::string_view a, std::string_view symbol, std::string_view b) {
  return fmt::format("{0}({1}({2}) {3} {1}({4}))", type_name(dtype), ir::bytes_of(dtype) == 8 ? "u64" : "u32",
                     a, symbol, b);
}

std::string integer_operation(Op op, DType dtype, Operands x) {
  switch (op) {
    case Op::add: return wrapping(dtype, x[0], "+", x[1]);
    case Op::sub: return wrapping(dtype, x[0], "-", x[1]);
    case Op::mul: return wrapping(dtype, x[0], "*", x[1]);
    case Op::shl: return wrapping(dtype, x[0], "<<", x[1]);
    case Op::neg: return wrapping(dtype, "0", "-", x[0]);
    case Op::abs: return fmt::format("{0} < 0 ? {1} : {0}", x[0], wrapping(dtype, "0", "-", x[0]));
    case Op::div: return infix("/", x);
    case Op::rem: return infix("%", x);
    case Op::shr: return infix(">>", x);
    case Op::min: return call("min", x);
    case Op::max: return call("max", x);
    case Op::bit_not: return (dtype == DType::bool_ ? "!" : "~") + x[0];
    case Op::bit_and: return infix("&", x);
    case Op::bit_or: return infix("|", x);
    case Op::bit_xor: return infix("^", x);
    default: internal_error(fmt::format("a GPU kernel takes {} of integers", ir::info(op).name));
  }
}

std::string float_operation(Op op, DType dtype, Operands x, Prelude& prelude) {
  ensure(!ir::is_narrow_float(dtype) && !ir::is_graph_only(op), "a GPU kernel computes in a narrow float");
  // CUDA's own functions are within 4 ULP in float32, over their whole range.
  const auto library = [&](std::string_view name) {
    return call(fmt::format("{}{}", name, dtype == DType::float32 ? "f" : ""), x);
  };
  switch (op) {
    case Op::add: return infix("+", x);
    case Op::sub: return infix("-", x);
    case Op::mul: return infix("*", x);
    case Op::div: return infix("/", x);
    case Op::neg: return "-" + x[0];
    case Op::min:
    case Op::max: return call(prelude.function(fmt::format("{}_{}", ir::info(op).name, type_name(dtype))), x);
    case Op::abs: return library("fabs");
    case Op::mad: return library("fma");
    case Op::rem: return library("fmod");
    case Op::round: return library("rint");
    // The built-ins miss some results that people expect to be exact.
    case Op::pow: return call(prelude.function("power"), x);
    case Op::exp2: return dtype == DType::float32 ? call(prelude.function("exp2_f32"), x) : library("exp2");
    case Op::erf: return dtype == DType::float32 ? call(prelude.function("erf_f32"), x) : library("erf");
    case Op::log2: return dtype == DType::float64 ? call(prelude.function("log2_f64"), x) : library("log2");
    default: return library(ir::info(op).name);
  }
}

// Where ptxas 13.0 can tell that a converted number is 0 or 1, it negates it as an integer and loses the sign
// of zero. It does not look through a select of floats, or an addition.
std::string whole_number_to_float(DType from, DType to, std::string_view x) {
  if (from == DType::bool_) return fmt::format("{0} ? {1}(1) : {1}(0)", x, type_name(to));
  return fmt::format("__{}add_rn({}({}), 0)", to == DType::float32 ? 'f' : 'd', type_name(to), x);
}

std::string float_literal(ir::Scalar scalar) {
  std::string text = ir::to_string(scalar);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return scalar.dtype == DType::float32 ? text + "f" : text;
}

}  // namespace

std::string_view type_name(DType dtype) {
  constexpr std::array<std::string_view, ir::dtype_table.size()> names{
      "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<std::size_t>(dtype)];
}

std::string literal(ir::Scalar scalar) {
  const DType dtype = scalar.dtype;
  const bool has_no_literal = ir::is_float(dtype)
                                  ? ir::is_narrow_float(dtype) || !std::isfinite(scalar.as_float())
                                  : scalar.as_int() == ir::lowest(DType::int64);
  if (has_no_literal) return from_bits(dtype, fmt::format("{:#x}", scalar.bits));

  const std::string text = ir::is_float(dtype) ? float_literal(scalar) : ir::to_string(scalar);
  const bool has_its_type = !ir::is_integer(dtype) || dtype == DType::int32;
  return has_its_type && !text.starts_with('-') ? text : fmt::format("{}({})", type_name(dtype), text);
}

std::string to_bits(DType dtype, std::string_view value) {
  if (dtype == DType::float32) return fmt::format("__float_as_uint({})", value);
  if (dtype == DType::float64) return fmt::format("u64(__double_as_longlong({}))", value);
  if (ir::bytes_of(dtype) < 4 && ir::is_integer(dtype) && ir::is_signed(dtype)) {
    return fmt::format("u32(u{}({}))", ir::bits_of(dtype), value);
  }
  return fmt::format("{}({})", ir::bytes_of(dtype) == 8 ? "u64" : "u32", value);
}

std::string from_bits(DType dtype, std::string_view bits) {
  if (dtype == DType::float32) return fmt::format("__uint_as_float({})", bits);
  if (dtype == DType::float64) return fmt::format("__longlong_as_double({})", bits);
  if (dtype == DType::bool_) return fmt::format("bool(u8({}))", bits);
  return fmt::format("{}({})", type_name(dtype), bits);
}

std::string operation(Op op, DType from, DType to, Operands x, Prelude& prelude) {
  switch (op) {
    case Op::eq: return infix("==", x);
    case Op::ne: return infix("!=", x);
    case Op::lt: return infix("<", x);
    case Op::le: return infix("<=", x);
    case Op::select: return fmt::format("{} ? {} : {}", x[0], x[1], x[2]);
    case Op::bitcast: return from_bits(to, to_bits(from, x[0]));
    case Op::cast:
      if (ir::is_narrow_float(from))
        return call(prelude.function(fmt::format("widen_{}", type_name(from))), x);
      if (!ir::is_float(from) && ir::is_float(to) && !ir::is_narrow_float(to))
        return whole_number_to_float(from, to, x[0]);
      return call(type_name(to), x);
    default: return ir::is_float(to) ? float_operation(op, to, x, prelude) : integer_operation(op, to, x);
  }
}

std::string atomic_operation(Op op, DType dtype, Operands x, Prelude& prelude) {
  if (op == Op::add && dtype == DType::int64)
    return fmt::format("atomicAdd((u64*)({}), u64({}))", x[0], x[1]);
  if (op == Op::add) return call("atomicAdd", x);
  if (op != Op::mul && ir::is_integer(dtype)) return call(op == Op::min ? "atomicMin" : "atomicMax", x);
  if (op != Op::mul && dtype == DType::float32)
    return call(fmt::format("{}<{}>", prelude.function("atomic_extreme_f32"), op == Op::max), x);
  const std::string changed = operation(op, dtype, dtype, std::array{from_bits(dtype, "old"), x[1]}, prelude);
  return fmt::format("{0}((u{1}*)({2}), [=](u{1} old) {{ return {3}; }})", prelude.function("atomic_change"),
                     ir::bits_of(dtype), x[0], to_bits(dtype, changed));
}

}  // namespace sinter::cuda
