#include "jit/temporaries.hpp"

#include "jit/backend.hpp"
#include "test/support/catch.hpp"

#include <random>

namespace sinter::runtime {
namespace {

TEST_CASE("A chain of temporaries takes two places", "[temporaries]") {
  std::vector<Lifetime> chain;
  for (int step = 0; step < 50; ++step) chain.push_back({4096, step, step + 1});
  CHECK(place_temporaries(chain).second == 2 * 4096);
}

TEST_CASE("Temporaries that are alive together never share a byte", "[temporaries]") {
  std::mt19937 random(3);
  std::vector<Lifetime> temporaries;
  for (int step = 0; step < 300; step += static_cast<int>(random() % 2))
    temporaries.push_back(
        {static_cast<std::int64_t>(1 + random() % 5000), step, step + static_cast<int>(random() % 9)});
  const auto [offsets, total] = place_temporaries(temporaries);

  int clashes = 0;
  for (std::size_t a = 0; a < temporaries.size(); ++a) {
    REQUIRE(offsets[a] % allocation_alignment == 0);
    REQUIRE(offsets[a] + temporaries[a].bytes <= total);
    for (std::size_t b = a + 1; b < temporaries.size(); ++b) {
      const bool together = temporaries[b].first_step <= temporaries[a].last_step;
      const bool apart =
          offsets[a] + temporaries[a].bytes <= offsets[b] || offsets[b] + temporaries[b].bytes <= offsets[a];
      clashes += together && !apart ? 1 : 0;
    }
  }
  CHECK(clashes == 0);
}

}  // namespace
}  // namespace sinter::runtime
