#include "ir/lower/factor.hpp"

#include "ir/product.hpp"

#include <numeric>

namespace sinter::ir {
namespace {

// A patch is many short runs of memory, which a processor's own prefetching finds too late.
constexpr int runs_ahead = 8;

bool is_denser_along(const Traffic& source, const Level& side, const Level& depth) {
  const std::int64_t across = std::abs(source.stride(side.axes.back()));
  return across == 1 || (across > 0 && across < std::abs(source.stride(depth.axes.back())));
}

}  // namespace

Factor::Factor(Workbench& bench, Turns& turns, ValueId value, const Level& side)
    : bench_(bench),
      turns_(turns),
      value_(value),
      source_(source_of(bench.kernel, value)),
      lies_along_depth_(!source_ || !is_denser_along(*source_, side, bench.nest.reduced.back())) {}

void Factor::read(const Patch& patch, bool prefetches, const Take& take) const {
  const int lanes = bench_.schedule.lanes(), panel = patch.side.level().panel;
  const int side_step = lies_along_depth_ ? 1 : lanes, depth_step = lies_along_depth_ ? lanes : 1;
  const auto read_vector = [&](const Index& side, const Index& depth) {
    for (int lane = 0; prefetches && lane < lanes; lane += line_elements())
      prefetch(patch, side + (lies_along_depth_ ? runs_ahead : lane),
               depth + (lies_along_depth_ ? lane : runs_ahead));
    const Index& lane = bench_.indices.lane();
    Point point = patch.matrix;
    patch.side.place_masked(point, lies_along_depth_ ? side : side + lane, std::lcm(panel, side_step));
    patch.depth.place_masked(point, lies_along_depth_ ? depth + lane : depth, depth_step);
    take(side, depth, bench_.builder.splat(turns_.evaluate(value_, point), lanes));
  };

  const Span padded = patch.side.padded(panel);
  (lies_along_depth_ ? padded : patch.depth).for_each(1, [&](const Index& run) {
    (lies_along_depth_ ? patch.depth : padded).for_each(lanes, [&](const Index& within) {
      lies_along_depth_ ? read_vector(run, within) : read_vector(within, run);
    });
  });
}

void Factor::prefetch(const Patch& patch, const Index& side, const Index& depth) const {
  if (!source_ || source_->is_indirect) return;
  Point point = patch.matrix;
  patch.side.place(point, side);
  patch.depth.place(point, depth);
  bench_.memory.prefetch(source_->buffer, Frame(bench_, point).at(*source_->index));
}

}  // namespace sinter::ir
