// Comparisons, and the logical and bitwise operators.
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/error.hpp>

#include <fmt/format.h>

#include <limits>

namespace sinter {
namespace {

using ir::Op;
using lib::Name;

Tensor on_bools(Name name, Op op, std::initializer_list<Tensor> operands) {
  return lib::map(name, op, DType::bool_, operands);
}

Tensor compare_bools(Name name, Op op, const Tensor& a, const Tensor& b) {
  if (op == Op::ne) return on_bools(name, Op::bit_xor, {a, b});
  const Op with_not_a = op == Op::eq ? Op::bit_xor : op == Op::lt ? Op::bit_and : Op::bit_or;
  return on_bools(name, with_not_a, {on_bools(name, Op::bit_not, {a}), b});
}

Tensor compare(Name name, Op op, const Tensor& a, const Tensor& b) {
  DType dtype = lib::promote(name, {a, b});
  if (dtype == DType::bool_) return compare_bools(name, op, a, b);
  // A number outside the tensor's range must not wrap into it.
  if (lib::may_wrap(a, dtype) || lib::may_wrap(b, dtype)) dtype = DType::int64;
  return lib::map(name, op, DType::bool_, {lib::cast(name, a, dtype), lib::cast(name, b, dtype)});
}

Tensor negation(Name name, const Tensor& x) { return on_bools(name, Op::bit_not, {lib::truth(name, x)}); }

Tensor logical(Name name, Op op, const Tensor& a, const Tensor& b) {
  return on_bools(name, op, {lib::truth(name, a), lib::truth(name, b)});
}

DType promote_bits(Name name, std::initializer_list<Tensor> operands) {
  const DType dtype = lib::promote(name, operands);
  if (ir::is_float(dtype))
    throw DTypeError(fmt::format("{}: needs integers or bool, not {}; bitcast gives a float's bits", name,
                                 to_string(dtype)));
  return dtype;
}

Tensor bitwise(Name name, Op op, const Tensor& a, const Tensor& b) {
  return lib::apply(name, op, promote_bits(name, {a, b}), a, b);
}

Tensor shift(Name name, Op op, const Tensor& x, const Tensor& count) {
  const DType dtype = lib::promote(name, {x, count});
  if (!ir::is_integer(dtype))
    throw DTypeError(fmt::format("{}: needs integers, not {}", name, to_string(dtype)));
  // A count that shifts every bit out must not wrap to one that does not.
  const int width = ir::bits_of(dtype);
  return lib::apply(name, op, dtype, x,
                    lib::may_wrap(count, dtype) ? where((count < 0) | (count > width), width, count) : count);
}

// How a float's magnitude compares with infinity. Any other value is compared with itself by `otherwise`.
Tensor classify(Name name, const Tensor& x, Op with_infinity, Op otherwise) {
  const DType dtype = lib::promote(name, {x});
  if (!ir::is_float(dtype)) return compare(name, otherwise, x, x);
  const Tensor infinity = lib::widen(std::numeric_limits<double>::infinity(), dtype);
  return lib::map(name, with_infinity, DType::bool_, {abs(lib::quantize(name, x)), infinity});
}

}  // namespace

Tensor operator==(const Tensor& a, const Tensor& b) { return compare("operator==", Op::eq, a, b); }
Tensor operator!=(const Tensor& a, const Tensor& b) { return compare("operator!=", Op::ne, a, b); }
Tensor operator<(const Tensor& a, const Tensor& b) { return compare("operator<", Op::lt, a, b); }
Tensor operator<=(const Tensor& a, const Tensor& b) { return compare("operator<=", Op::le, a, b); }
Tensor operator>(const Tensor& a, const Tensor& b) { return compare("operator>", Op::lt, b, a); }
Tensor operator>=(const Tensor& a, const Tensor& b) { return compare("operator>=", Op::le, b, a); }

Tensor logical_not(const Tensor& x) { return negation("logical_not", x); }
Tensor logical_and(const Tensor& a, const Tensor& b) { return logical("logical_and", Op::bit_and, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return logical("logical_or", Op::bit_or, a, b); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return logical("logical_xor", Op::bit_xor, a, b); }
Tensor operator!(const Tensor& x) { return negation("operator!", x); }
Tensor operator&&(const Tensor& a, const Tensor& b) { return logical("operator&&", Op::bit_and, a, b); }
Tensor operator||(const Tensor& a, const Tensor& b) { return logical("operator||", Op::bit_or, a, b); }

Tensor operator~(const Tensor& x) {
  return lib::map("operator~", Op::bit_not, promote_bits("operator~", {x}), {x});
}
Tensor operator&(const Tensor& a, const Tensor& b) { return bitwise("operator&", Op::bit_and, a, b); }
Tensor operator|(const Tensor& a, const Tensor& b) { return bitwise("operator|", Op::bit_or, a, b); }
Tensor operator^(const Tensor& a, const Tensor& b) { return bitwise("operator^", Op::bit_xor, a, b); }
Tensor operator<<(const Tensor& a, const Tensor& b) { return shift("operator<<", Op::shl, a, b); }
Tensor operator>>(const Tensor& a, const Tensor& b) { return shift("operator>>", Op::shr, a, b); }

Tensor isnan(const Tensor& x) { return compare("isnan", Op::ne, x, x); }
Tensor isinf(const Tensor& x) { return classify("isinf", x, Op::eq, Op::ne); }
Tensor isfinite(const Tensor& x) { return classify("isfinite", x, Op::lt, Op::eq); }

}  // namespace sinter
