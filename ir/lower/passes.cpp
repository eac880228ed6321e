#include "ir/lower/passes.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// Anything cheaper takes no longer to compute again than to store and load.
constexpr std::int64_t worth_keeping = 10;

// What it takes to compute each value again at a point of the row, counting shared operands each time.
std::vector<std::int64_t> costs_along_row(const Kernel& kernel) {
  const Variables reduced = kernel.axes_with(Role::reduced);
  std::vector<std::int64_t> costs;
  for (const Value& value : kernel.values) {
    std::int64_t cost = cost_of(value);
    for (const ValueId input : value.inputs) cost += costs[input];
    costs.push_back((value.axes & reduced) == 0 ? 0 : std::min(cost, worth_keeping));
  }
  return costs;
}

// A formula and then a scan make a chain too long for a core to overlap one turn with the next, so such an
// operand of the first scan gets a pass of its own.
std::vector<ValueId> costly_scan_operands(const Kernel& kernel, std::span<const std::int64_t> costs) {
  std::vector<ValueId> operands;
  const auto scan = std::ranges::find(kernel.values, ValueKind::scan, &Value::kind);
  if (scan == kernel.values.end() || scan->pass > 0) return operands;
  std::ranges::copy_if(scan->operands, std::back_inserter(operands),
                       [&](ValueId id) { return costs[id] >= worth_keeping; });
  return operands;
}

}  // namespace

std::vector<Pass> plan_passes(const Kernel& kernel, bool keep_rows) {
  const int count = kernel.passes();
  std::vector<Pass> passes(count + 1);
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id)
    if (kernel.values[id].kind == ValueKind::reduce)
      passes[kernel.values[id].pass - 1].reductions.push_back(id);
  // No element may be overwritten while a later pass still needs it.
  const int earliest_store = kernel.updates_in_place() ? count - 1 : 0;
  for (const Store& store : kernel.stores)
    passes[kernel.along_row(store) ? std::max(kernel.values[store.value].pass, earliest_store) : count]
        .stores.push_back(&store);

  const std::vector<std::int64_t> costs = costs_along_row(kernel);
  const std::vector<ValueId> prepared =
      keep_rows ? costly_scan_operands(kernel, costs) : std::vector<ValueId>{};
  if (!prepared.empty()) passes.emplace(passes.begin());
  std::vector<Pass*> first_computed_in(kernel.values.size());
  for (Pass& pass : passes) {
    std::vector<bool> needed(kernel.values.size());
    if (&pass == &passes.front())
      for (const ValueId id : prepared) needed[id] = true;
    for (const Store* store : pass.stores)
      for (const ValueId input : kernel.inputs_of(*store)) needed[input] = true;
    for (const ValueId reduction : pass.reductions)
      for (const ValueId operand : kernel.values[reduction].operands) needed[operand] = true;

    for (auto id = static_cast<ValueId>(needed.size()); id-- > 0;) {
      if (!needed[id]) continue;
      const Value& value = kernel.values[id];
      pass.values.push_back(id);
      const bool scans = value.kind == ValueKind::scan;
      if (scans) pass.scans.insert(pass.scans.begin(), id);
      if (Pass* earlier = first_computed_in[id];
          earlier && keep_rows && !scans && costs[id] >= worth_keeping) {
        if (std::ranges::count(earlier->kept, id) == 0) earlier->kept.push_back(id);
        pass.recalled.push_back(id);
        continue;
      }
      if (first_computed_in[id] == nullptr) first_computed_in[id] = &pass;
      for (const ValueId input : value.inputs) needed[input] = kernel.values[input].kind != ValueKind::reduce;
    }
    std::ranges::reverse(pass.values);
  }
  return passes;
}

}  // namespace sinter::ir
