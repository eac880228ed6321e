#include "ir/lower/target_copy.hpp"

#include "ir/collisions.hpp"

namespace sinter::ir {

TargetCopy::TargetCopy(Workbench& bench) : bench_(bench) {
  if (!bench.schedule.staged || !bench.kernel.scatters()) return;
  const Store& store = bench.kernel.stores.front();
  const DType dtype = bench.kernel.buffers[store.buffer].dtype;
  reach_ = bench.kernel.indices.range(store.index);
  const Expr nothing{&bench.builder, bench.builder.constant(no_update(*store.update, dtype))};
  shared_ = bench.memory.add_buffer({Space::shared, dtype, reach_.size(), true}, bytes_of(dtype));
  for_each_element([&](const Site& element) { bench.memory.store(element, nothing); });
  bench.builder.effect({.code = Code::barrier});
}

void TargetCopy::for_each_element(const std::function<void(const Site&)>& body) {
  LoopBuilder& builder = bench_.builder;
  const std::int64_t turns = ceil_div(reach_.size(), bench_.nest.threads);
  builder.loop(builder.integer(DType::int32, 0), builder.integer(DType::int32, turns), {},
               [&](Expr turn, const LoopBuilder::Carried& none) {
                 const Index element =
                     bench_.indices.variable(turn, {0, std::max<std::int64_t>(turns - 1, 1)}) *
                         bench_.nest.threads +
                     bench_.nest.thread;
                 body({shared_, element, bench_.indices.nonnegative(reach_.size() - 1 - element)});
                 return none;
               });
}

Site TargetCopy::site(Site in_target) const {
  if (shared_ < 0) return in_target;
  return {shared_, in_target.index - reach_.lo, in_target.mask};
}

// Elements that got no update are left alone, as are any gaps in the target.
void TargetCopy::finish() {
  if (shared_ < 0) return;
  const Store& store = bench_.kernel.stores.front();
  bench_.builder.effect({.code = Code::barrier});
  for_each_element([&](const Site& element) {
    const Expr total = bench_.memory.load(element);
    bench_.memory.update(
        {store.buffer, element.index + reach_.lo, element.mask & was_updated(*store.update, total)}, total,
        *store.update, false, true);
  });
}

}  // namespace sinter::ir
