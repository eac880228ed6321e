// Divides a kernel's work among its passes over a row, and decides what later passes keep or recompute.
#pragma once

#include "ir/kernel.hpp"

#include <vector>

namespace sinter::ir {

struct Pass {
  std::vector<ValueId> reductions;
  std::vector<const Store*> stores;
  // What those need, in order.
  std::vector<ValueId> values;
  std::vector<ValueId> scans;  // among them
  // Those of `values` that this pass puts in scratch memory, and those that it takes from there.
  std::vector<ValueId> kept;
  std::vector<ValueId> recalled;
};

// One for each pass over the reduced axes, and then one for what happens once a row.
std::vector<Pass> plan_passes(const Kernel& kernel, bool keep_rows);

}  // namespace sinter::ir
