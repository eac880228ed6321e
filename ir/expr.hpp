// Scalar arithmetic that is written once and emitted at either level: into a kernel or into loops.
#pragma once

#include "ir/op.hpp"
#include "ir/scalar.hpp"
#include "ir/support.hpp"

#include <initializer_list>

namespace sinter::ir {

class Emitter {
 public:
  virtual int constant(Scalar value) = 0;
  virtual int op(Op op, DType result, std::span<const int> operands) = 0;
  virtual DType dtype(int value) const = 0;

 protected:
  ~Emitter() = default;
};

struct Expr {
  Emitter* emitter = nullptr;
  int id = -1;

  DType dtype() const { return emitter->dtype(id); }
  // Constants of this value's dtype.
  Expr integer(std::int64_t value) const {
    return {emitter, emitter->constant(Scalar::of_int(dtype(), value))};
  }
  Expr real(double value) const { return {emitter, emitter->constant(Scalar::of_float(dtype(), value))}; }
};

inline Expr apply(Op op, DType result, std::initializer_list<Expr> operands) {
  SmallVector<int, 3> ids;
  for (const Expr operand : operands) ids.push_back(operand.id);
  Emitter* emitter = operands.begin()->emitter;
  return {emitter, emitter->op(op, result, ids)};
}

inline Expr apply(Op op, Expr a, Expr b) {
  return apply(op, info(op).rule == TypeRule::compare ? DType::bool_ : a.dtype(), {a, b});
}

inline Expr operator+(Expr a, Expr b) { return apply(Op::add, a, b); }
inline Expr operator-(Expr a, Expr b) { return apply(Op::sub, a, b); }
inline Expr operator*(Expr a, Expr b) { return apply(Op::mul, a, b); }
inline Expr operator/(Expr a, Expr b) { return apply(Op::div, a, b); }
inline Expr operator&(Expr a, Expr b) { return apply(Op::bit_and, a, b); }
inline Expr operator|(Expr a, Expr b) { return apply(Op::bit_or, a, b); }
inline Expr operator==(Expr a, Expr b) { return apply(Op::eq, a, b); }
inline Expr operator!=(Expr a, Expr b) { return apply(Op::ne, a, b); }
inline Expr operator<(Expr a, Expr b) { return apply(Op::lt, a, b); }
inline Expr operator<=(Expr a, Expr b) { return apply(Op::le, a, b); }
inline Expr operator~(Expr a) { return apply(Op::bit_not, a.dtype(), {a}); }
inline Expr mad(Expr a, Expr b, Expr c) { return apply(Op::mad, a.dtype(), {a, b, c}); }
inline Expr select(Expr condition, Expr a, Expr b) { return apply(Op::select, a.dtype(), {condition, a, b}); }
inline Expr cast(Expr a, DType to) { return a.dtype() == to ? a : apply(Op::cast, to, {a}); }

}  // namespace sinter::ir
