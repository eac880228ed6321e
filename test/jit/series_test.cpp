#include "jit/series.hpp"

#include "test/support/catch.hpp"

#include <functional>
#include <random>

namespace sinter::runtime {
namespace {

// Checks each entry, and gives the number of lines.
std::size_t lines_for(std::uint32_t count, const std::function<std::int64_t(std::int64_t)>& formula) {
  std::vector<std::int64_t> values, read;
  SeriesFitter fitter;
  for (std::uint32_t k = 0; k < count; ++k) fitter.add(values.emplace_back(formula(k)));
  for (std::uint32_t k = 0; k < count; ++k) read.push_back(entry_of(fitter.series(), k));
  REQUIRE((read == values));
  return fitter.series().size();
}

TEST_CASE("a rounded quotient of a size is one line") {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const auto below = [&](std::uint64_t limit) { return static_cast<std::int64_t>(random() % limit); };
    const std::int64_t times = below(500), plus = below(1000), over = 1 + below(700),
                       scale = below(200) - 100;
    INFO(scale << " * ((" << times << " n + " << plus << ") / " << over << ")");
    CHECK(lines_for(3000, [&](std::int64_t n) { return scale * ((times * n + plus) / over) - 5; }) == 1);
  }
}

TEST_CASE("any numbers are kept exactly") {
  std::mt19937_64 random(2);
  for (const std::uint64_t range : {std::uint64_t{2}, std::uint64_t{3}, ~std::uint64_t{0}}) {
    lines_for(5000, [&](std::int64_t) { return static_cast<std::int64_t>(random() % range); });
    std::uint64_t total = 0;
    lines_for(5000, [&](std::int64_t) { return static_cast<std::int64_t>(total += random() % range); });
  }
  lines_for(2000, [](std::int64_t n) { return n * n / 7; });
  CHECK(lines_for(2000, [](std::int64_t n) { return std::min<std::int64_t>(n, 1000); }) == 2);
}

}  // namespace
}  // namespace sinter::runtime
