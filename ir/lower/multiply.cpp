#include "ir/lower/multiply.hpp"

#include "ir/factors.hpp"

namespace sinter::ir {
namespace {

void multiply_tile(Workbench& bench, const MatrixProduct& product, const MatrixSizes& sizes, int sums) {
  const std::span<const Level> levels = bench.nest.parallel, batch = levels.first(levels.size() - 2);
  Instr multiply{.code = Code::multiply, .buffer = sums};
  const auto pass = [&](const Index& index) {
    multiply.operands.push_back(bench.indices.emit(index, DType::int32).id);
  };
  const Level& depth = bench.nest.reduced.back();
  const std::int64_t steps =
      ceil_div(std::min(depth.serial, depth.extent) * bytes_of(product.factors[0].dtype), stage_bytes);
  pass(depth.block * steps);
  pass(steps);
  for (const int side : {0, 1}) {
    const Level& level = levels[batch.size() + side];
    pass(level.block * level.tile());
    for (std::size_t k = 0; k < MatrixSizes::batch_rank; ++k)
      pass(sizes.factors[side].batch_strides[k] == 0 ? 0 : batch[batch.size() - 1 - k].block);
  }
  bench.builder.effect(std::move(multiply));
}

// A few threads cannot hide the memory's latency turn by turn, so they first ask for all that they will read:
// a linear layer with a residual took 293 us so on an H100, rather than 304.
void prefetch_tile(Workbench& bench) {
  const Kernel& kernel = bench.kernel;
  const Dimension& columns = bench.schedule.parallel.back();
  const Variables down = bit(bench.schedule.parallel.end()[-2].axes.back());
  for (const Value& load : kernel.values) {
    if (load.kind != ValueKind::load || !load.inputs.empty() || (load.axes & down) == 0 ||
        (load.axes & kernel.axes_with(Role::reduced)) != 0 ||
        load.index.coefficient(columns.axes.back()) != 1)
      continue;
    bench.nest.for_each(bench.nest.parallel, {bench.nest.origin()}, [&](const Nest::Points& points) {
      for (const Point& point : points)
        bench.memory.prefetch(static_cast<int>(load.number),
                              bench.indices.at_lane(Frame(bench, point).at(load.index), 0));
    });
  }
}

void finish_tile(Workbench& bench, Turns& turns, const MatrixProduct& product, int sums) {
  Nest& nest = bench.nest;
  const std::span<const Level> levels = nest.parallel;
  nest.for_each(levels.first(levels.size() - 1), {nest.origin()}, [&](Nest::Points rows) {
    for (Point& row : rows) row.place = row.column * product.sums_pitch();
    nest.for_each(levels.last(1), rows, [&](const Nest::Points& points) {
      // Only the loads are under way together, since all the sums at once would not fit the registers.
      turns.load_early(points);
      for (const Point& point : points) {
        const Expr sum = bench.memory.load({sums, point.place + point.column, bench.builder.boolean(true)});
        turns.finish(turns.passes.front(), {point}, {{Combiner::sum, {sum}}});
        turns.take(turns.passes.back(), {point}, {});
      }
    });
  });
}

}  // namespace

std::pair<MatrixProduct, MatrixSizes> multiply_matrices(Workbench& bench, Turns& turns) {
  const Kernel& kernel = bench.kernel;
  const Schedule& schedule = bench.schedule;
  const std::vector<Dimension>& parallel = schedule.parallel;
  MatrixProduct product{.first_size_word = static_cast<int>(kernel.buffers.size() + turns.scalars().size()),
                        .stages = schedule.stages,
                        .multipliers = schedule.multipliers};
  MatrixSizes sizes{};
  sizes.depth = schedule.reduced.back().extent;
  for (std::size_t k = 0; k < MatrixSizes::batch_rank; ++k)
    sizes.batch[k] = k + 2 < parallel.size() ? parallel[parallel.size() - 3 - k].extent : 1;
  for (const int side : {0, 1}) {
    const auto [matrix, layout] = factor_matrix(kernel, schedule, side).value();
    product.factors[side] = matrix;
    sizes.factors[side] = layout;
    sizes.sides[side] = parallel.end()[side - 2].extent;
    if (!schedule.library) product.tile[side] = static_cast<int>(parallel.end()[side - 2].tile());
  }

  if (schedule.library) {
    const auto [matrix, layout] = result_matrix(kernel, schedule).value();
    product.result = matrix;
    sizes.result = layout;
    bench.builder.effect({.code = Code::multiply, .buffer = matrix.word});
  } else {
    const int sums = bench.memory.add_buffer(
        {Space::shared, DType::float32, product.tile[0] * product.sums_pitch(), true}, window_bytes);
    multiply_tile(bench, product, sizes, sums);
    if (product.relays()) prefetch_tile(bench);
    finish_tile(bench, turns, product, sums);
  }
  return {product, sizes};
}

}  // namespace sinter::ir
