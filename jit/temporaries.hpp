// Lays a plan's temporaries out in one block, where those that are never alive together share a place.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

// No machine has this much, and sums of such sizes still fit in int64.
inline constexpr std::int64_t max_allocation = std::int64_t{1} << 56;

struct Lifetime {
  std::int64_t bytes;
  int first_step;
  int last_step;
};

// Takes them in order of their first step. Gives each one's offset, and the size of the block.
std::pair<std::vector<std::int64_t>, std::int64_t> place_temporaries(std::span<const Lifetime> temporaries);

}  // namespace sinter::runtime
