// What is claimed about regions is checked against lists of their elements.
#include "ir/region.hpp"

#include "test/support/catch.hpp"

#include <random>
#include <set>

namespace sinter::ir {
namespace {

// In row-major order.
std::vector<std::int64_t> elements_of(const Region& region) {
  std::vector<std::int64_t> elements{region.offset};
  for (std::size_t axis = 0; axis < region.extents.size(); ++axis) {
    std::vector<std::int64_t> longer;
    for (const std::int64_t first : elements)
      for (std::int64_t i = 0; i < region.extents[axis]; ++i)
        longer.push_back(first + i * region.strides[axis]);
    elements = std::move(longer);
  }
  return elements;
}

Region random_region(std::mt19937& random) {
  constexpr std::array<std::int64_t, 10> strides{0, 1, 1, -1, 2, 3, 6, -6, 12, 12};
  Region region{static_cast<std::int64_t>(random() % 4), {}, {}};
  for (auto axes = random() % 3; axes-- > 0;) {
    region.extents.push_back(2 + static_cast<std::int64_t>(random() % 4));
    region.strides.push_back(strides[random() % strides.size()]);
  }
  return region;
}

TEST_CASE("Regions that are called apart, distinct or contained are so", "[region]") {
  std::mt19937 random(3);
  int interleaved = 0, contained = 0;
  for (int round = 0; round < 20'000; ++round) {
    CAPTURE(round);
    const Region a = random_region(random), b = random_region(random);
    const std::vector<std::int64_t> in_a = elements_of(a), in_b = elements_of(b);
    const std::set<std::int64_t> distinct(in_b.begin(), in_b.end());
    if (!may_overlap(a, b)) {
      REQUIRE(std::ranges::none_of(in_a, [&](std::int64_t element) { return distinct.contains(element); }));
      interleaved += a.reach().overlaps(b.reach()) ? 1 : 0;
    }
    if (may_repeat(b)) continue;
    REQUIRE(distinct.size() == in_b.size());
    if (const auto strides = strides_within(a, b)) {
      std::vector<std::int64_t> through_b = elements_of({0, a.extents, *strides});
      for (std::int64_t& element : through_b) element = in_b.at(element);
      REQUIRE(through_b == in_a);
      ++contained;
    }
  }
  CHECK(interleaved > 1000);
  CHECK(contained > 1000);
}

}  // namespace
}  // namespace sinter::ir
