#include "ir/lower/lower.hpp"

#include "ir/lower/multiply.hpp"
#include "ir/lower/walks.hpp"

#include <bit>

namespace sinter::ir {

Lowered lower(const Kernel& kernel, const Schedule& schedule) {
  Workbench bench(kernel, schedule);
  Turns turns(bench);
  std::optional<std::pair<MatrixProduct, MatrixSizes>> product;
  if (schedule.takes_matrices()) {
    product = multiply_matrices(bench, turns);
  } else if (schedule.has_panels()) {
    multiply_panels(bench, turns);
  } else {
    (schedule.columns_inside ? sweep_columns : go_along_rows)(bench, turns);
  }
  // A block's shared memory must outlive its peers' reads.
  if (bench.nest.cluster > 1) bench.builder.effect({.code = Code::cluster_barrier});

  Lowered lowered{std::move(bench.builder).finish(), turns.scalars()};
  if (product) {
    lowered.loops.product = product->first;
    std::ranges::copy(std::bit_cast<MatrixWords>(product->second), std::back_inserter(lowered.numbers));
  }
  lowered.loops.words =
      static_cast<int>(kernel.buffers.size() + lowered.scalars.size() + lowered.numbers.size());
  lowered.loops.threads = bench.nest.threads;
  lowered.loops.cluster = bench.nest.cluster;
  lowered.loops.functions = kernel.functions;
  return lowered;
}

}  // namespace sinter::ir
