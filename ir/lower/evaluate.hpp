// Emits a kernel's values and stores at one point.
#pragma once

#include "ir/lower/memory.hpp"
#include "ir/lower/nest.hpp"
#include "ir/lower/passes.hpp"

#include <map>
#include <vector>

namespace sinter::ir {

class Evaluator {
 public:
  Evaluator(const Kernel& kernel, const Nest& nest, LoopBuilder& builder, LoopIndices& indices,
            Memory& memory);

  // The pass's values, by id.
  std::vector<Expr> evaluate(const Pass& pass, const Point& point);
  Site site(int buffer, const Index& index, const Point& point);
  // Whether the point exists, as far as these axes go.
  Expr inside(const Point& point, Variables axes);

  // The result of a reduction that has ended.
  void finish(int row, ValueId reduction, const State& state) { finished_[{row, reduction}] = state; }
  const std::vector<int>& scalars() const { return scalars_; }

 private:
  Expr emit(const Value& value, const std::vector<Expr>& values, const Point& point, Substitution& at_point);
  Site site(int buffer, const Index& index, const Point& point, Substitution& at_point);
  Site scratch(ValueId value, const Point& point);

  const Kernel& kernel_;
  const Nest& nest_;
  LoopBuilder& builder_;
  LoopIndices& indices_;
  Memory& memory_;
  std::vector<int> scalars_;
  // By row and value.
  std::map<std::pair<int, ValueId>, State> finished_;
  std::map<std::pair<int, ValueId>, int> scratch_;
};

}  // namespace sinter::ir
