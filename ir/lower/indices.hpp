// Indices over loop counters, blocks, threads and lanes, and the instructions that compute them.
#pragma once

#include "ir/index.hpp"
#include "ir/lower/builder.hpp"

#include <optional>
#include <unordered_map>

namespace sinter::ir {

class LoopIndices {
 public:
  // With `narrow`, scalars are computed in 32 bits where they fit; vectors always are.
  LoopIndices(LoopBuilder& builder, int lanes, bool narrow);

  Index variable(Expr value, Range range);
  // A number that was computed or loaded, and lies in this range wherever its point exists.
  Index value(Expr value, Range range);
  // Zero if there is only one.
  const Index& lane() const { return lane_; }

  bool varies_by_lane(const Index& index) const { return (pool.variables(index) & bit(0)) != 0; }
  // The step from each lane to the next, if there is just one.
  std::optional<std::int64_t> lane_stride(const Index& index) const;
  Index at_lane(const Index& index, int lane) const { return index + (lane - lane_) * index.coefficient(0); }

  // An index as what all lanes share, and a constant for each lane.
  struct Pattern {
    Index shared;
    std::vector<std::int64_t> offsets;
  };
  std::optional<Pattern> pattern_of(const Index& index);

  DType dtype_for(Range range, bool vector = false) const;
  Expr emit(const Index& index) { return emit(index, dtype_for(pool.range(index), varies_by_lane(index))); }
  Expr emit(const Index& index, DType dtype);
  // A scalar, if all lanes agree.
  Expr nonnegative(Index index);

  IndexPool pool;

 private:
  Expr emit_atom(AtomId id);

  LoopBuilder& builder_;
  bool narrow_;
  Index lane_;
  std::unordered_map<AtomId, Expr> emitted_;
};

}  // namespace sinter::ir
