#include "backends/cpu/math/value.hpp"

#include <algorithm>
#include <utility>

namespace sinter::cpu::math {
namespace {

using ir::Code;
using ir::Op;

Value emit(Program& program, ir::Instr instr) { return {program, program.append(std::move(instr))}; }

Value convert(Op op, Value x, DType dtype) {
  if (x.type().dtype == dtype) return x;
  return emit(x.program(),
              {.code = Code::op, .op = op, .type = {dtype, x.type().lanes}, .operands = {x.id()}});
}

// Horner's rule over every `stride`-th coefficient.
Value horner(Value x, std::span<const double> coefficients, std::size_t stride) {
  if (coefficients.size() <= stride) return coefficients[0];
  return mad(horner(x, coefficients.subspan(stride), stride), x, coefficients[0]);
}

}  // namespace

ir::InstrId Program::append(ir::Instr instr) {
  instrs.push_back(std::move(instr));
  return static_cast<ir::InstrId>(instrs.size()) - 1;
}

Format Value::format() const {
  return is_double() ? Format{DType::int64, 52, 1023, 0x1.8p52} : Format{DType::int32, 23, 127, 0x1.8p23};
}

Value Value::like(Value other) const {
  if (!other.is_literal()) return other;
  const auto [dtype, lanes] = type();
  const Value scalar = emit(
      program(), {.code = Code::constant, .type = {dtype}, .immediate = other.literal_.cast(dtype).bits});
  if (lanes == 1) return scalar;
  return emit(program(), {.code = Code::splat, .type = type(), .operands = {scalar.id()}});
}

Value apply(Op op, std::initializer_list<Value> operands) {
  const ir::TypeRule rule = ir::info(op).rule;
  const auto* typed = std::find_if(operands.begin() + (rule == ir::TypeRule::choose ? 1 : 0), operands.end(),
                                   [](Value operand) { return !operand.is_literal(); });
  ensure(typed != operands.end(), "an operator of a math function has only literals as operands");

  ir::Instr instr{.code = Code::op, .op = op, .type = typed->type()};
  if (rule == ir::TypeRule::compare) instr.type.dtype = DType::bool_;
  for (const Value operand : operands) instr.operands.push_back(typed->like(operand).id());
  return emit(typed->program(), std::move(instr));
}

Value cast(Value x, DType dtype) { return convert(Op::cast, x, dtype); }
Value bitcast(Value x, DType dtype) { return convert(Op::bitcast, x, dtype); }

Value to_bits(Value x) { return bitcast(x, x.format().integer); }

Value from_bits(Value bits) {
  return bitcast(bits, bits.type().dtype == DType::int64 ? DType::float64 : DType::float32);
}

Value patch(Value value, Value condition, Op op, std::initializer_list<Value> operands) {
  ir::Instr instr{
      .code = Code::patch, .op = op, .type = value.type(), .operands = {value.id(), condition.id()}};
  for (const Value operand : operands) instr.operands.push_back(operand.id());
  return emit(value.program(), std::move(instr));
}

Value polynomial(Value x, std::span<const double> coefficients) {
  if (coefficients.size() < 9) return horner(x, coefficients, 1);
  // Even and odd powers as two chains, for half the latency. The lowest term decides the rounding error, and
  // is added last.
  const Value square = x * x;
  const Value odd = horner(square, coefficients.subspan(1), 2);
  const Value even = horner(square, coefficients.subspan(2), 2);
  return mad(mad(even, x, odd), x, coefficients[0]);
}

Value polynomial(Value x, std::span<const double> for_float32, std::span<const double> for_float64) {
  return polynomial(x, x.is_double() ? for_float64 : for_float32);
}

Value odd_polynomial(Value x, std::span<const double> coefficients) {
  const Value square = x * x;
  return mad(x * square, polynomial(square, coefficients), x);
}

Value odd_polynomial(Value x, std::span<const double> for_float32, std::span<const double> for_float64) {
  return odd_polynomial(x, x.is_double() ? for_float64 : for_float32);
}

}  // namespace sinter::cpu::math
