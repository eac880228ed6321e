#include "backends/cuda/candidates.hpp"

#include "backends/cuda/limits.hpp"
#include "ir/variations.hpp"

namespace sinter::cuda {

std::vector<ir::Schedule> candidates(const ir::Kernel& kernel, const ir::Schedule& around, int architecture) {
  using ir::Dimension;
  ir::Variations variations(kernel, around, limits(architecture));
  for (const auto factor : {&Dimension::threads, &Dimension::unroll, &Dimension::cluster, &Dimension::width})
    variations.scale(factor);
  variations.scale_serial();
  variations.swap_sides();
  for (const auto flag : {&ir::Schedule::staged, &ir::Schedule::streaming, &ir::Schedule::streaming_loads})
    variations.toggle(flag);
  return std::move(variations).take();
}

}  // namespace sinter::cuda
