// The benchmarks' sweep is long, so a sample of it is checked here at a tiny size.
#include "bench/agreement.hpp"
#include "bench/sweep/cases.hpp"
#include "test/support/catch.hpp"
#include "test/support/places.hpp"

#include <algorithm>
#include <set>

namespace {

constexpr std::int64_t tiny = 100'000;

std::int64_t bytes_of(const sn::Shape& shape, sn::DType dtype) {
  return sn::zeros(shape, dtype).size() * itemsize(dtype);
}

void check_against_unfused(const bench::SweepCase& each, sn::Device device) {
  INFO(each.series << " at " << each.x);
  CHECK_NOTHROW(bench::checked_results(each.function, bench::random_arguments(each.inputs, device)));
}

TEST_CASE("every case of the sweep has a name of its own and moves the bytes asked for", "[sweep]") {
  constexpr std::int64_t asked = 64 << 20;
  std::set<std::pair<std::string, std::int64_t>> names;
  const auto cases = GENERATE(&bench::sweep_cases, &bench::field_cases);
  for (const bench::SweepCase& each : cases(asked)) {
    INFO(each.series << " at " << each.x);
    CHECK(names.emplace(each.series, each.x).second);
    bench::Tensors arguments;
    double moved = 0;
    for (const bench::Input& input : each.inputs) {
      arguments.push_back(sn::zeros(input.shape, input.dtype));
      moved += each.read_share * bytes_of(input.shape, input.dtype);
    }
    for (const sn::Tensor& result : each.function(arguments))
      moved += bytes_of(result.shape(), result.dtype());
    CHECK(moved >= asked);
  }
}

TEST_CASE("the first odd case of each series of the sweep agrees with unfused", "[sweep]") {
  test::on_each_fast_device([](const test::Place& place) {
    std::vector<bench::SweepCase> cases = bench::sweep_cases(tiny);
    std::ranges::stable_partition(cases, [](const bench::SweepCase& each) { return each.x % 2 == 1; });
    std::set<std::string> seen;
    for (const bench::SweepCase& each : cases)
      if (seen.insert(each.series).second) check_against_unfused(each, place.device);
  });
}

TEST_CASE("the workloads from other fields agree with unfused", "[sweep]") {
  test::on_each_fast_device([](const test::Place& place) {
    for (const bench::SweepCase& each : bench::field_cases(tiny)) check_against_unfused(each, place.device);
  });
}

TEST_CASE("the benchmarks' check lets rounding pass, and refuses one wrong element", "[sweep]") {
  test::on_cpu([](const test::Place&) {
    const sn::Tensor x = sn::arange(100.0);
    CHECK_NOTHROW(bench::require_agreement({x * 1.000001}, {x}, "x"));
    CHECK_THROWS(bench::require_agreement({where(x == 50, 50.1, x)}, {x}, "x"));
    CHECK_THROWS(bench::require_agreement({x / x}, {sn::ones({100})}, "ones"));
    const sn::Tensor huge = sn::arange(100) + (std::int64_t{1} << 40);
    CHECK_THROWS(bench::require_agreement({huge + (x == 50)}, {huge}, "huge"));
  });
}

}  // namespace
