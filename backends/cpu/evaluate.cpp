#include "backends/cpu/evaluate.hpp"

#include "ir/support.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sinter::cpu {
namespace {

using ir::Op;
using ir::Scalar;

[[noreturn]] void reject(Op op, DType dtype) {
  internal_error(fmt::format("loops may not hold {} of {}", info(op).name, ir::info(dtype).name));
}

// Rounding these to float32 gives what float32 arithmetic would.
double float_arithmetic(Op op, DType dtype, double a, double b, double c) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::rem: return std::fmod(a, b);
    case Op::pow: return std::pow(a, b);
    case Op::mad:
      if (dtype == DType::float64) return std::fma(a, b, c);
      return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    case Op::neg: return -a;
    case Op::abs: return std::abs(a);
    case Op::min: return b < a || std::isnan(b) ? b : a;
    case Op::max: return b > a || std::isnan(b) ? b : a;
    case Op::copysign: return std::copysign(a, b);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::trunc: return std::trunc(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    case Op::atan2: return std::atan2(a, b);
#define SINTER_CASE(name, arity, rule, cost) \
  case Op::name: return std::name(a);
      SINTER_ELEMENTARY_OPS(SINTER_CASE)
#undef SINTER_CASE
    default: reject(op, dtype);
  }
}

// The caller keeps the dtype's low bits.
std::uint64_t integer_arithmetic(Op op, DType dtype, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div:
    case Op::rem:
      ensure(b != 0 && (b != -1 || a != ir::lowest(dtype)), "an integer division in a kernel would trap");
      return op == Op::div ? a / b : a % b;
    case Op::neg: return -x;
    case Op::abs: return a < 0 ? -x : x;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::bit_not: return dtype == DType::bool_ ? x ^ 1 : ~x;
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::shl:
    case Op::shr:
      if (b < 0 || b >= ir::bits_of(dtype)) return poison(dtype).bits;
      return op == Op::shl ? x << b : static_cast<std::uint64_t>(a >> b);
    default: reject(op, dtype);
  }
}

template <class Number>
bool compare(Op op, Number a, Number b) {
  if (op == Op::eq) return a == b;
  if (op == Op::ne) return a != b;
  return op == Op::lt ? a < b : a <= b;
}

Scalar cast(Scalar value, DType to) {
  if (!ir::is_float(value.dtype) || !ir::is_integer(to)) return value.cast(to);
  const double whole = std::trunc(value.as_float());
  const auto lowest = static_cast<double>(ir::lowest(to));
  return whole >= lowest && whole < -lowest ? value.cast(to) : poison(to);
}

}  // namespace

Scalar poison(DType dtype) {
  constexpr std::uint64_t pattern = 0x0101010101010101 * poison_byte;
  return Scalar::load(dtype, &pattern);
}

Scalar evaluate(Op op, DType result, Scalar a, Scalar b, Scalar c) {
  if (op == Op::select) return a.bits != 0 ? b : c;
  if (op == Op::bitcast) return {result, a.bits};
  if (op == Op::cast) return cast(a, result);
  if (ir::is_narrow_float(a.dtype)) reject(op, a.dtype);

  if (info(op).rule == ir::TypeRule::compare) {
    const bool holds =
        ir::is_float(a.dtype) ? compare(op, a.as_float(), b.as_float()) : compare(op, a.as_int(), b.as_int());
    return Scalar::of_int(result, holds ? 1 : 0);
  }
  if (ir::is_float(result)) {
    return Scalar::of_float(result, float_arithmetic(op, result, a.as_float(), b.as_float(), c.as_float()));
  }
  return Scalar::of_int(result,
                        static_cast<std::int64_t>(integer_arithmetic(op, result, a.as_int(), b.as_int())));
}

}  // namespace sinter::cpu
