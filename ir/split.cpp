#include "ir/split.hpp"

#include "ir/loop_order.hpp"
#include "ir/translate.hpp"

namespace sinter::ir {

SplitKernels split_reductions(const Kernel& kernel, std::int64_t chunks, bool rows_adjacent,
                              int& next_buffer_id) {
  std::vector<Axis> partial_axes = kernel.axes, combine_axes;
  std::vector<Index> same, rows_only;
  Index row;
  for (int axis = 0; axis < std::ssize(kernel.axes); ++axis) {
    const bool parallel = kernel.axes[axis].role == Role::parallel;
    same.push_back(Kernel::coordinate(axis));
    rows_only.push_back(parallel ? same.back() : 0);
    if (!parallel) continue;
    combine_axes.push_back(kernel.axes[axis]);
    row = row * kernel.axes[axis].extent + same.back();
  }
  const auto slot = [&](std::size_t chunk_axis) {
    const Index chunk = Kernel::coordinate(static_cast<int>(chunk_axis));
    return rows_adjacent ? chunk * kernel.points(Role::parallel) + row : row * chunks + chunk;
  };
  const Index stored_at = slot(partial_axes.size()), loaded_at = slot(combine_axes.size());
  partial_axes.push_back({chunks, Role::chunk});
  combine_axes.push_back({chunks, Role::reduced});

  Kernel partial(std::move(partial_axes)), combine(std::move(combine_axes));
  KernelCopier to_partial(kernel, partial, same), to_combine(kernel, combine, rows_only);
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const Value& reduction = kernel.values[id];
    if (reduction.kind != ValueKind::reduce) continue;
    const ValueId state = to_partial.copy(id);
    Value combined{.kind = ValueKind::reduce, .dtype = reduction.dtype, .combiner = reduction.combiner};
    for (const Expr empty : identity(combine, reduction.combiner, kernel.operand_dtypes(id))) {
      const Buffer buffer{next_buffer_id++, empty.dtype(), fresh_alignment};
      const ValueId part = partial.add({.kind = ValueKind::part,
                                        .dtype = buffer.dtype,
                                        .number = std::ssize(combined.operands),
                                        .operands = {state}});
      partial.stores.push_back({partial.buffer(buffer), stored_at, part});
      combined.operands.push_back(combine.add({.kind = ValueKind::load,
                                               .dtype = buffer.dtype,
                                               .number = combine.buffer(buffer),
                                               .index = loaded_at}));
    }
    to_combine.replace(id, combine.add(std::move(combined)));
  }
  for (const Store& store : kernel.stores)
    (kernel.along_row(store) ? to_partial : to_combine).copy(std::span(&store, 1));
  return {std::move(partial), order_loops(combine)};
}

}  // namespace sinter::ir
