// Emits a kernel's values at one point.
#pragma once

#include "ir/lower/passes.hpp"
#include "ir/lower/windows.hpp"

#include <map>
#include <vector>

namespace sinter::ir {

// A point, and the values that have been emitted there.
class Frame {
 public:
  Frame(Workbench& bench, const Point& point);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() = default;

  // Whether the point exists, as far as these axes go.
  Expr inside(Variables axes) const;
  Index at(const Index& index) { return substitute_(index); }
  Site site(int buffer, const Index& index);
  State operands_of(ValueId value) const;

  const Point& point;
  std::vector<Expr> values;  // by id
  std::map<ValueId, State> scanned;
  bool reports_faults = true;

 private:
  Workbench& bench_;
  Substitution substitute_;
};

class Staging;

class Evaluator {
 public:
  Evaluator(Workbench& bench, const Staging& staging);

  // Some of a pass's values, among which is no scan.
  void evaluate(const Pass& pass, std::span<const ValueId> values, Frame& frame);
  // Stores those that later passes recall.
  void keep(const Pass& pass, const Frame& frame);

  // The result of a reduction that has ended.
  void finish(int row, ValueId reduction, const State& state) { finished_[{row, reduction}] = state; }
  const std::vector<int>& scalars() const { return scalars_; }

 private:
  Expr emit(const Value& value, Frame& frame);
  void report(const Value& checked, const Frame& frame);
  Site scratch(ValueId value, const Point& point);

  Workbench& bench_;
  const Staging& staging_;
  const Kernel& kernel_;
  LoopBuilder& builder_;
  Windows windows_;
  std::vector<int> scalars_;
  // By row and value.
  std::map<std::pair<int, ValueId>, State> finished_;
  std::map<std::pair<int, ValueId>, int> scratch_;
};

}  // namespace sinter::ir
