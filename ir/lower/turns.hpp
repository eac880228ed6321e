// The body of a pass's innermost loop: values, scans, accumulation and stores at each of a turn's points.
#pragma once

#include "ir/lower/absorb.hpp"
#include "ir/lower/evaluate.hpp"
#include "ir/lower/prefetch.hpp"
#include "ir/lower/staging.hpp"
#include "ir/lower/target_copy.hpp"
#include "ir/lower/totals.hpp"

#include <deque>

namespace sinter::ir {

class Turns {
 public:
  using Points = Nest::Points;

  explicit Turns(Workbench& bench)
      : passes(plan_passes(bench.kernel, bench.schedule.keep_rows)),
        staging(bench),
        totals(bench),
        target_copy(bench),
        bench_(bench),
        evaluator_(bench, staging),
        prefetcher_(bench, evaluator_, passes) {}

  // The states before the first turn.
  Running start(const Pass& pass, const Points& rows);
  Running take(const Pass& pass, const Points& points, Running running);
  // One value that needs no reduction or scan.
  Expr evaluate(ValueId value, const Point& point);
  // What the rows read after their last pass. It is found again then, with no wait.
  void load_early(const Points& rows);
  // Makes the complete reductions known to what follows.
  void finish(const Pass& pass, const Points& rows, const Partials& reductions);

  // Whether a thread takes so many turns along a row that a float32 sum would drift.
  bool are_many() const;
  static constexpr std::int64_t turns_without_drift = 256;

  const std::vector<int>& scalars() const { return evaluator_.scalars(); }

  const std::vector<Pass> passes;
  Staging staging;
  ColumnTotals totals;
  TargetCopy target_copy;

 private:
  State empty(ValueId combined, int lanes);
  bool folds_lanes() const;
  void add_batches(ValueId reduction, const Frame& frame, std::vector<Batch>& batches);
  bool positions_ascend(ValueId reduction) const;
  void reduce(const Pass& pass, const std::deque<Frame>& frames, Partials& reductions);
  void scan(const Pass& pass, std::size_t number, std::deque<Frame>& frames, Partials& carries);
  void store(const Store& store, std::deque<Frame>& frames);

  Workbench& bench_;
  Evaluator evaluator_;
  Prefetcher prefetcher_;
};

}  // namespace sinter::ir
