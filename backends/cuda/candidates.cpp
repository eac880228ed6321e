#include "backends/cuda/candidates.hpp"

#include "backends/cuda/heuristics.hpp"
#include "backends/cuda/heuristics/product.hpp"
#include "backends/cuda/library.hpp"
#include "backends/cuda/limits.hpp"
#include "ir/kernel.hpp"
#include "ir/variations.hpp"

namespace sinter::cuda {
namespace {

using ir::Dimension;
using ir::Schedule;

// A larger product has no chance as an ordinary reduction, and would be slow to time.
constexpr std::int64_t max_reduced_terms = 1 << 28;

void vary_tile(ir::Variations& variations) {
  for (const int more : {-1, 1}) variations.add([&](Schedule& schedule) { schedule.stages += more; });
  variations.toggle(&Schedule::streaming);
  // Twice the columns.
  variations.add([](Schedule& schedule) { schedule.parallel.back().serial *= 2; });
  // The same rows in twice as many turns.
  variations.add([](Schedule& schedule) {
    Dimension& rows = schedule.parallel.end()[-2];
    if (rows.unroll % 2 == 0)
      std::tie(rows.serial, rows.unroll) = std::pair(rows.serial * 2, rows.unroll / 2);
  });
}

void vary_loops(ir::Variations& variations) {
  for (const auto factor : {&Dimension::threads, &Dimension::unroll, &Dimension::cluster, &Dimension::width})
    variations.scale(factor);
  variations.scale_serial();
  variations.swap_sides();
  for (const auto flag :
       {&Schedule::staged, &Schedule::streaming, &Schedule::streaming_loads, &Schedule::columns_outside})
    variations.toggle(flag);
}

}  // namespace

std::vector<Schedule> candidates(const ir::Kernel& kernel, const Schedule& around, int architecture) {
  ir::Variations variations(kernel, around, limits(architecture));
  for (const Schedule& other : heuristics::product_schedules(kernel, architecture))
    if (!other.library || has_library()) variations.add([&](Schedule& schedule) { schedule = other; });
  if (around.stages > 0) vary_tile(variations);
  if (!around.takes_matrices()) {
    vary_loops(variations);
  } else if (kernel.points() <= max_reduced_terms) {
    variations.add([&](Schedule& schedule) { schedule = choose_loops(kernel, architecture); });
  }
  return std::move(variations).take();
}

}  // namespace sinter::cuda
