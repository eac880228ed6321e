// Builds Loops that need no optimiser afterwards: an instruction with no effect is made only once, in the
// outermost loop that has its operands, and is dropped at the end if nothing uses it.
#pragma once

#include "ir/expr.hpp"
#include "ir/interner.hpp"
#include "ir/loops.hpp"

#include <functional>
#include <optional>
#include <vector>

namespace sinter::ir {

class LoopBuilder final : public Emitter {
 public:
  LoopBuilder();

  Expr pure(Instr instr);
  // Stays where it is put.
  Expr effect(Instr instr);

  int constant(Scalar value) override;
  // Scalar operands are splatted if another is a vector.
  int op(Op op, DType result, std::span<const int> operands) override;
  DType dtype(int value) const override { return instrs_[value].type.dtype; }

  Expr integer(DType dtype, std::int64_t value) { return {this, constant(Scalar::of_int(dtype, value))}; }
  Expr boolean(bool value) { return integer(DType::bool_, value ? 1 : 0); }
  bool is(Expr value, bool truth) const {
    const Instr& instr = instrs_[value.id];
    return instr.code == Code::constant && instr.type.dtype == DType::bool_ &&
           (instr.immediate != 0) == truth;
  }
  int lanes(Expr value) const { return instrs_[value.id].type.lanes; }
  bool in_loop() const { return regions_.size() > 1; }

  Expr splat(Expr value, int lanes);
  Expr shuffle(Expr a, std::optional<Expr> b, std::vector<int> picks);
  Expr lanes_of(Expr value, int first, int count);
  // A power of two of equal parts, end to end.
  Expr concat(std::vector<Expr> parts);
  // With n rows, transposes each n x n square of them.
  std::vector<Expr> transposed(std::vector<Expr> rows);

  using Carried = std::vector<Expr>;
  Carried loop(Expr begin, Expr end, const Carried& initial,
               const std::function<Carried(Expr counter, Carried)>& body);

  int add_buffer(const LoopBuffer& buffer);
  const LoopBuffer& buffer(int index) const { return buffers_[index]; }

  Loops finish() &&;

 private:
  Expr place(Instr&& instr, std::size_t depth);

  std::vector<Instr> instrs_;
  std::vector<std::size_t> depths_;
  // The instructions so far of the top level and of each loop that is open.
  std::vector<std::vector<InstrId>> regions_{1};
  Interner interner_;
  std::vector<LoopBuffer> buffers_;
};

}  // namespace sinter::ir
