// Random programs, compared with the reference evaluator.
#include "test/support/check.hpp"
#include "test/support/programs.hpp"

namespace test {
namespace {

void check_random_programs(Mode mode, std::int64_t count) {
  for_each_seed(1000 * static_cast<int>(mode), count,
                [=](std::uint64_t seed) { check(random_program(seed), mode); });
}

void check_random_writes(Mode mode, std::int64_t count) {
  for_each_seed(1000 * static_cast<int>(mode), count,
                [=](std::uint64_t seed) { check(random_program_with_writes(seed), mode); });
}

TEST_CASE("random programs, evaluated lazily", "[random-lazy]") { check_random_programs(Mode::lazy, 80); }
TEST_CASE("random programs, through jit", "[random-jit]") { check_random_programs(Mode::jit, 60); }
TEST_CASE("random programs, unfused", "[random-unfused]") { check_random_programs(Mode::unfused, 20); }

TEST_CASE("random writes, as they are made", "[random-writes]") { check_random_writes(Mode::lazy, 15); }
TEST_CASE("random writes, through jit", "[random-writes]") { check_random_writes(Mode::jit, 40); }
TEST_CASE("random writes, unfused", "[random-unfused]") { check_random_writes(Mode::unfused, 5); }

TEST_CASE("the reference evaluator leaves little room", "[random-unfused]") {
  const auto only = [](const Expr& x) { return fit(x.array().elements.at(0), x.dtype()); };
  const Expr ones = input(float32, {100'000}, Values{1});
  CHECK(only(reduce("sum", ones)).is_exact());
  CHECK(only(reduce("sum", ones)).low == 100'000);
  CHECK(only(ones / 3).low == 1.0F / 3);
  CHECK(only(exp(ones)).contains(2.7182818F));
  CHECK_FALSE(only(exp(ones)).contains(2.718284F));
  CHECK(only(softmax(ones, {0})).contains(1e-5F));
  CHECK_FALSE(only(softmax(ones, {0})).contains(1.00002e-5F));
  CHECK_FALSE(only(-(ones * 0)).contains(0.0));
  CHECK_FALSE(only(ones).contains(nan));
  CHECK(only(flip(scan("cumsum", ones), 0)).is_exact());
  CHECK(only(flip(scan("cumsum", ones), 0)).low == 100'000);
  const Expr added = index_add(ones, input(int64, {7}, Values{0, -100'000}), 2);
  CHECK(only(added).is_exact());
  CHECK(only(added).low == 15);
}

}  // namespace
}  // namespace test
