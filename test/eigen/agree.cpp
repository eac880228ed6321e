#include "test/eigen/agree.hpp"

#include <random>
#include <sstream>

namespace test {

void check_elements(const std::vector<double>& got, const std::vector<double>& want, double tolerance) {
  REQUIRE(got.size() == want.size());
  const auto agrees = [&](double a, double b) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
    if (tolerance == 0 || std::isinf(b)) return a == b && std::signbit(a) == std::signbit(b);
    return std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b));
  };
  const auto [mine, eigens] = std::ranges::mismatch(got, want, agrees);
  std::ostringstream difference;
  difference.precision(17);
  if (mine != got.end())
    difference << "element " << mine - got.begin() << " is " << *mine << ", not " << *eigens;
  CHECK(difference.str() == "");
}

double next_random(double low, double high) {
  static std::mt19937 engine(7);
  return std::uniform_real_distribution(low, high)(engine);
}

sn::Stats cost_of(const std::function<void()>& work) {
  const sn::Stats before = sn::stats();
  work();
  const sn::Stats after = sn::stats();
  return {after.compiles - before.compiles, after.launches - before.launches, after.plans - before.plans};
}

void on_both_sides(const std::function<void(const sn::EigenOptions&)>& body, const sn::EigenOptions& fused) {
  on_cpu([&](const Place&) {
    CHECK(cost_of([&] { body(fused); }).launches > 0);
    INFO("left to Eigen");
    CHECK(cost_of([&] { body(never_fused); }).launches == 0);
  });
}

}  // namespace test
