// The scalar operators: one table, shared by graphs, kernels and loops.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sinter::ir {

// Which dtypes an operator takes, and which it gives. Operands have one dtype unless a rule says otherwise.
enum class TypeRule : std::uint8_t {
  numeric,  // integers or floats
  floating,
  bits,  // integers or bool
  integer,
  compare,  // integers or floats, giving bool
  choose,   // a bool and two values of any dtype
  convert,  // any dtype, giving the dtype of the result
};

// Name, arity, type rule, and cost in float32 additions.
//
// Integers wrap. `div` and `rem` truncate. `min` and `max` give NaN if either operand is NaN. `round` takes
// halves to even. `mad` is a * b + c, rounded once where the processor can. `quantize` rounds a narrow
// float, which is otherwise carried as float32, to its own precision.
//
// The kernel builder removes the cases that processors disagree on, so a printer never sees: an integer
// `pow`, an integer `div` or `rem` by zero or one that overflows, a shift count outside [0, width), a `cast`
// to bool, or a `cast` from a float to anything but a float or an int32 or int64 that can hold it. A narrow
// float is an operand or result only of `select`, `bitcast`, and `cast` to and from float32.
#define SINTER_OPS(X)          \
  X(add, 2, numeric, 1)        \
  X(sub, 2, numeric, 1)        \
  X(mul, 2, numeric, 1)        \
  X(div, 2, numeric, 8)        \
  X(rem, 2, numeric, 30)       \
  X(floor_div, 2, integer, 12) \
  X(floor_mod, 2, integer, 30) \
  X(pow, 2, numeric, 60)       \
  X(mad, 3, floating, 1)       \
  X(neg, 1, numeric, 1)        \
  X(abs, 1, numeric, 1)        \
  X(min, 2, numeric, 2)        \
  X(max, 2, numeric, 2)        \
  X(copysign, 2, floating, 2)  \
  X(bit_not, 1, bits, 1)       \
  X(bit_and, 2, bits, 1)       \
  X(bit_or, 2, bits, 1)        \
  X(bit_xor, 2, bits, 1)       \
  X(shl, 2, integer, 1)        \
  X(shr, 2, integer, 1)        \
  X(eq, 2, compare, 1)         \
  X(ne, 2, compare, 1)         \
  X(lt, 2, compare, 1)         \
  X(le, 2, compare, 1)         \
  X(select, 3, choose, 1)      \
  X(cast, 1, convert, 1)       \
  X(bitcast, 1, convert, 0)    \
  X(quantize, 1, floating, 2)  \
  X(floor, 1, floating, 1)     \
  X(ceil, 1, floating, 1)      \
  X(round, 1, floating, 1)     \
  X(trunc, 1, floating, 1)     \
  X(sqrt, 1, floating, 8)      \
  X(rsqrt, 1, floating, 12)    \
  X(atan2, 2, floating, 38)    \
  SINTER_ELEMENTARY_OPS(X)

// C's functions of one float, by their names there. A row here and a declaration in elementwise.hpp make an
// operator: a back end that has no formula for it calls its C library.
#define SINTER_ELEMENTARY_OPS(X) \
  X(exp, 1, floating, 14)        \
  X(exp2, 1, floating, 12)       \
  X(expm1, 1, floating, 20)      \
  X(log, 1, floating, 22)        \
  X(log2, 1, floating, 22)       \
  X(log1p, 1, floating, 28)      \
  X(sin, 1, floating, 26)        \
  X(cos, 1, floating, 26)        \
  X(tan, 1, floating, 34)        \
  X(asin, 1, floating, 28)       \
  X(acos, 1, floating, 28)       \
  X(atan, 1, floating, 26)       \
  X(sinh, 1, floating, 32)       \
  X(cosh, 1, floating, 26)       \
  X(tanh, 1, floating, 26)       \
  X(erf, 1, floating, 26)        \
  X(cbrt, 1, floating, 100)

enum class Op : std::uint8_t {
#define SINTER_ENUMERATOR(name, arity, rule, cost) name,
  SINTER_OPS(SINTER_ENUMERATOR)
#undef SINTER_ENUMERATOR
};

struct OpInfo {
  std::string_view name;
  int arity;
  TypeRule rule;
  int cost;
};

inline constexpr std::array op_table{
#define SINTER_ROW(name, arity, rule, cost) OpInfo{#name, arity, TypeRule::rule, cost},
    SINTER_OPS(SINTER_ROW)
#undef SINTER_ROW
};

constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }

constexpr bool is_elementary(Op op) { return op > Op::atan2; }

// These are rewritten in terms of the others when a kernel is built.
constexpr bool is_graph_only(Op op) {
  return op == Op::quantize || op == Op::floor_div || op == Op::floor_mod;
}

}  // namespace sinter::ir
