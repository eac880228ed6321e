#include "backends/cpu/math/expand.hpp"

#include "backends/cpu/math/functions.hpp"

#include <optional>
#include <utility>

namespace sinter::cpu {
namespace {

using ir::Op;
using math::Value;

std::optional<Value> expand_cast(Value x, DType to, MathFeatures features) {
  const DType from = x.type().dtype;
  if (from == DType::bfloat16) return from_bfloat16(x);
  if (to == DType::bfloat16) return to_bfloat16(x);
  if (features.float16_conversions) return std::nullopt;
  if (from == DType::float16) return from_float16(x);
  if (to == DType::float16) return to_float16(x);
  return std::nullopt;
}

// No processor divides vectors of integers, though LLVM turns a constant divisor into a multiplication. A
// float with enough bits has a quotient that is never rounded across a whole number.
std::optional<Value> expand_integer(Op op, Value a, Value b) {
  const auto [dtype, lanes] = a.type();
  if ((op != Op::div && op != Op::rem) || lanes == 1 || ir::bits_of(dtype) > 32) return std::nullopt;
  const std::vector<ir::Instr>& instrs = b.program().instrs;
  const ir::Instr& divisor = instrs[b.id()];
  if (divisor.code == ir::Code::splat && instrs[divisor.operands[0]].code == ir::Code::constant)
    return std::nullopt;
  const DType real = ir::bits_of(dtype) == 32 ? DType::float64 : DType::float32;
  const DType whole = dtype == DType::uint32 ? DType::uint32 : DType::int32;
  const Value quotient = cast(cast(cast(a, real) / cast(b, real), whole), dtype);
  return op == Op::div ? quotient : a - quotient * b;
}

bool is_negated_magnitude(const math::Program& program, ir::InstrId id) {
  const auto is = [&](ir::InstrId each, Op op) {
    return program.instrs[each].code == ir::Code::op && program.instrs[each].op == op;
  };
  return is(id, Op::neg) && is(program.instrs[id].operands[0], Op::abs);
}

// Lane by lane. A NaN stays as it is.
Value from_c_library(Op op, Value x) { return patch(x, x <= x, op, {x}); }

// Emits what replaces `instr`, unless the processor can run it as it is.
std::optional<Value> expand(math::Program& program, const ir::Instr& instr, MathFeatures features) {
  if (instr.code != ir::Code::op) return std::nullopt;
  const Value a(program, instr.operands.front());
  const Value b(program, instr.operands.back());
  if (!ir::is_float(instr.type.dtype)) return expand_integer(instr.op, a, b);
  switch (instr.op) {
    case Op::cast: return expand_cast(a, instr.type.dtype, features);
    case Op::rem: return fmod(a, b);
    case Op::pow: return pow(a, b);
    case Op::floor: return floor(a);
    case Op::ceil: return ceil(a);
    case Op::round: return round(a);
    case Op::trunc: return trunc(a);
    case Op::rsqrt: return rsqrt(a);
    case Op::exp: return is_negated_magnitude(program, a.id()) ? exp_of_nonpositive(a) : exp(a);
    case Op::exp2: return is_negated_magnitude(program, a.id()) ? exp2_of_nonpositive(a) : exp2(a);
    case Op::expm1: return expm1(a);
    case Op::log: return log(a);
    case Op::log2: return log2(a);
    case Op::log1p: return log1p(a);
    case Op::sin: return sin(a);
    case Op::cos: return cos(a);
    case Op::tan: return tan(a);
    case Op::asin: return asin(a);
    case Op::acos: return acos(a);
    case Op::atan: return atan(a);
    case Op::atan2: return atan2(a, b);
    case Op::sinh: return sinh(a);
    case Op::cosh: return cosh(a);
    case Op::tanh: return tanh(a);
    case Op::erf: return erf(a);
    default: return is_elementary(instr.op) ? std::optional(from_c_library(instr.op, a)) : std::nullopt;
  }
}

}  // namespace

ir::Loops expand_math(const ir::Loops& loops, MathFeatures features) {
  math::Program program{.instrs = {}, .fma = features.fma, .rounding = features.rounding};
  std::vector<ir::InstrId> new_ids;
  new_ids.reserve(loops.instrs.size());
  for (ir::Instr instr : loops.instrs) {
    for (ir::InstrId& operand : instr.operands) operand = new_ids[operand];
    const std::optional<Value> expanded = expand(program, instr, features);
    new_ids.push_back(expanded ? expanded->id() : program.append(std::move(instr)));
  }
  ir::Loops result = loops;
  result.instrs = std::move(program.instrs);
  return result;
}

}  // namespace sinter::cpu
