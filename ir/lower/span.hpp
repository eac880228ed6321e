// A run of positions in one dimension, and loops that cut it into shorter runs.
#pragma once

#include "ir/lower/workbench.hpp"

#include <functional>

namespace sinter::ir {

class Span {
 public:
  // The tile that falls to this block.
  Span(Workbench& bench, const Level& level);

  const Level& level() const { return *level_; }
  Expr length() const { return length_; }
  // A bound on the length.
  std::int64_t most() const { return most_; }
  // Whether the length is sure to be a multiple of this.
  bool fills(std::int64_t step) const { return grain_ % step == 0; }
  bool fits(std::int64_t step) const { return most_ <= step && !level_->may_change; }

  // Whether the position this far in is part of the span.
  Expr has(const Index& offset) const;
  // Moves a point to that position, which may differ by lane.
  void place(Point& point, const Index& offset) const;
  // The same, with a mask unless the span fills this step.
  void place_masked(Point& point, const Index& offset, std::int64_t step) const;

  // The positions from this one on, and no more than so many. There must be at least one.
  Span part(const Index& offset, std::int64_t count) const;
  // No positions at all, unless the condition holds.
  Span only_if(Expr condition) const;
  // Longer, so as to fill this step.
  Span padded(std::int64_t step) const;

  using Carried = LoopBuilder::Carried;
  enum class Steps : std::uint8_t { all, full, rest };
  // Runs the body with the offset of each step: of all, of the full ones, or of the one that is not.
  Carried run(std::int64_t step, Steps steps, const Carried& carried,
              const std::function<Carried(const Index& offset, Carried)>& body) const;
  void for_each(std::int64_t step, const std::function<void(const Index& offset)>& body,
                Steps steps = Steps::all) const;

 private:
  Expr number(std::int64_t value) const { return bench_->builder.integer(DType::int64, value); }

  Workbench* bench_;
  const Level* level_;
  Index first_;
  Expr length_;
  std::int64_t most_;
  std::int64_t grain_;  // divides the length
  bool may_be_empty_ = false;
};

}  // namespace sinter::ir
