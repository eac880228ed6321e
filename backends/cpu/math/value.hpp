// Values whose operators emit instructions, so that a math function can be written as its formula.
#pragma once

#include "ir/loops.hpp"

#include <concepts>
#include <initializer_list>
#include <limits>
#include <span>

namespace sinter::cpu::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Program {
  std::vector<ir::Instr> instrs;
  bool fma = false;
  bool rounding = false;

  ir::InstrId append(ir::Instr instr);
};

// The layout of float32 or float64.
struct Format {
  DType integer;  // signed, and of the same size
  int mantissa_bits;
  int bias;
  // 1.5 * 2^mantissa_bits. Adding it rounds a small number to an integer, left in the low bits of the sum.
  double shifter;
};

// The result of an instruction, or a literal, which takes the type of the values that it meets.
class Value {
 public:
  Value(Program& program, ir::InstrId id) : program_(&program), id_(id) {}
  Value(double literal) : literal_(ir::Scalar::of_float(DType::float64, literal)) {}
  template <std::integral T>
  Value(T literal) : literal_(ir::Scalar::of_int(DType::int64, literal)) {}

  bool is_literal() const { return program_ == nullptr; }

  // The rest is not for literals.
  Program& program() const { return *program_; }
  ir::InstrId id() const { return id_; }
  ir::Type type() const { return program_->instrs[id_].type; }
  bool is_double() const { return type().dtype == DType::float64; }
  Format format() const;

  // `other`, as a constant of this value's type if it is a literal.
  Value like(Value other) const;

 private:
  Program* program_ = nullptr;
  ir::InstrId id_ = 0;
  ir::Scalar literal_;
};

// `op`, which must be a primitive, of operands that are not all literals.
Value apply(ir::Op op, std::initializer_list<Value> operands);

inline Value operator-(Value x) { return apply(ir::Op::neg, {x}); }
inline Value operator+(Value a, Value b) { return apply(ir::Op::add, {a, b}); }
inline Value operator-(Value a, Value b) { return apply(ir::Op::sub, {a, b}); }
inline Value operator*(Value a, Value b) { return apply(ir::Op::mul, {a, b}); }
inline Value operator/(Value a, Value b) { return apply(ir::Op::div, {a, b}); }
inline Value operator&(Value a, Value b) { return apply(ir::Op::bit_and, {a, b}); }
inline Value operator|(Value a, Value b) { return apply(ir::Op::bit_or, {a, b}); }
inline Value operator^(Value a, Value b) { return apply(ir::Op::bit_xor, {a, b}); }
inline Value operator<<(Value a, int count) { return apply(ir::Op::shl, {a, count}); }
inline Value operator>>(Value a, int count) { return apply(ir::Op::shr, {a, count}); }
inline Value operator==(Value a, Value b) { return apply(ir::Op::eq, {a, b}); }
inline Value operator!=(Value a, Value b) { return apply(ir::Op::ne, {a, b}); }
inline Value operator<(Value a, Value b) { return apply(ir::Op::lt, {a, b}); }
inline Value operator<=(Value a, Value b) { return apply(ir::Op::le, {a, b}); }
inline Value operator>(Value a, Value b) { return b < a; }
inline Value operator>=(Value a, Value b) { return b <= a; }

inline Value mad(Value a, Value b, Value c) { return apply(ir::Op::mad, {a, b, c}); }
inline Value abs(Value x) { return apply(ir::Op::abs, {x}); }
inline Value sqrt(Value x) { return apply(ir::Op::sqrt, {x}); }
inline Value copysign(Value magnitude, Value sign) { return apply(ir::Op::copysign, {magnitude, sign}); }
inline Value select(Value condition, Value a, Value b) { return apply(ir::Op::select, {condition, a, b}); }

// One instruction each on x86, unlike Op::min and Op::max. A NaN in `x` stays.
inline Value at_most(Value x, Value limit) { return select(limit < x, limit, x); }
inline Value at_least(Value x, Value limit) { return select(x < limit, limit, x); }
inline Value clamp(Value x, Value low, Value high) { return at_most(at_least(x, low), high); }

Value cast(Value x, DType dtype);
Value bitcast(Value x, DType dtype);

// A float32 or float64 as the signed integer with the same bits, and back.
Value to_bits(Value x);
Value from_bits(Value bits);

// `value`, but the C library's `op` of the operands where `condition` holds.
Value patch(Value value, Value condition, ir::Op op, std::initializer_list<Value> operands);

// Coefficients start from the lowest power. The second form picks them by the width of `x`.
Value polynomial(Value x, std::span<const double> coefficients);
Value polynomial(Value x, std::span<const double> for_float32, std::span<const double> for_float64);

// x + x^3 P(x^2)
Value odd_polynomial(Value x, std::span<const double> coefficients);
Value odd_polynomial(Value x, std::span<const double> for_float32, std::span<const double> for_float64);

}  // namespace sinter::cpu::math
