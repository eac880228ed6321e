#include "jit/temporaries.hpp"

#include "jit/backend.hpp"

#include <fmt/format.h>

#include <map>

namespace sinter::runtime {

std::pair<std::vector<std::int64_t>, std::int64_t> place_temporaries(std::span<const Lifetime> temporaries) {
  std::vector<std::int64_t> sizes;  // of each place
  std::vector<std::size_t> places;  // of each temporary
  std::multimap<int, std::size_t> busy_until;
  std::multimap<std::int64_t, std::size_t> free_by_size;
  for (const Lifetime& temporary : temporaries) {
    for (; !busy_until.empty() && busy_until.begin()->first < temporary.first_step;
         busy_until.erase(busy_until.begin()))
      free_by_size.emplace(sizes[busy_until.begin()->second], busy_until.begin()->second);

    // The smallest free place that is large enough, or else the largest, which grows.
    const std::int64_t bytes = round_up(temporary.bytes, allocation_alignment);
    if (free_by_size.empty()) {
      free_by_size.emplace(0, sizes.size());
      sizes.push_back(0);
    }
    auto best = free_by_size.lower_bound(bytes);
    if (best == free_by_size.end()) --best;
    const std::size_t place = best->second;
    free_by_size.erase(best);
    sizes[place] = std::max(sizes[place], bytes);
    busy_until.emplace(temporary.last_step, place);
    places.push_back(place);
  }

  std::int64_t total = 0;
  for (std::int64_t& size : sizes) {
    const std::int64_t bytes = std::exchange(size, total);
    total += bytes;
    if (total > max_allocation)
      throw MemoryError(fmt::format("out of memory: temporaries would take over {} bytes", total));
  }
  std::vector<std::int64_t> offsets;
  for (const std::size_t place : places) offsets.push_back(sizes[place]);
  return {std::move(offsets), total};
}

}  // namespace sinter::runtime
