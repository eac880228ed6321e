// The math functions against the C library's long double ones, over the whole range of both float widths.
#include "test/support/accuracy.hpp"

#include "test/support/check.hpp"

#include <fmt/format.h>

namespace {

using namespace test::accuracy;

constexpr int random_cases = 20'000;

template <class T>
void check_accuracy(const Function& function, const Cases<T>& cases) {
  std::vector<Exact> expected(cases.x.size());
  std::ranges::transform(cases.x, cases.y, expected.begin(), function.expected);
  test::on_each_place([&](const test::Place& place) {
    const std::vector<T> actual = cases.through(function, place.device);
    std::vector<Exact> errors(expected.size());
    std::ranges::transform(actual, expected, errors.begin(), ulps_between<T>);
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    INFO(fmt::format("{} of x = {}, y = {} gave {}, not {}", function.name, cases.x[worst], cases.y[worst],
                     actual[worst], expected[worst]));
    CHECK(errors[worst] <= function.ulps);
  });
}

}  // namespace

TEMPLATE_TEST_CASE("functions of one operand are accurate over the whole range", "[accuracy]", float,
                   double) {
  const Function decay = function_of(
      "exp of -|x|", [](const Tensor& x, const Tensor&) { return sn::exp(-sn::abs(x)); },
      [](auto x, auto) { return std::exp(-std::abs(x)); });
  const Cases<TestType> cases = whole_range<TestType>(1);
  check_accuracy(decay, cases);
  for (const Function& function : unary_functions()) check_accuracy(function, cases);
}

TEMPLATE_TEST_CASE("rounding is exact, and keeps the sign of zero", "[accuracy]", float, double) {
  const Function round = function_of(
      "round", [](const Tensor& x, const Tensor&) { return sn::round(x); },
      [](auto x, auto) { return std::nearbyint(x); }, 0);
  const Cases<TestType> cases = whole_range<TestType>(1);
  for (const Function& function : {UNARY(floor, 0), UNARY(ceil, 0), UNARY(trunc, 0), round}) {
    check_accuracy(function, cases);
  }
}

TEMPLATE_TEST_CASE("circular functions are accurate where the nearest quarter turn is in doubt", "[accuracy]",
                   float, double) {
  Cases<TestType> cases;
  cases.add(0x1.fde1cp19);
  Draws draws;
  for (int i = 0; i < random_cases; ++i)
    cases.add((draws.whole(42) + 0.5L + draws.within(0.1L)) * std::numbers::pi_v<Exact> / 2);
  for (const Function& function : {UNARY(sin), UNARY(cos), UNARY(tan)}) check_accuracy(function, cases);
}

TEMPLATE_TEST_CASE("atan2 is accurate over the whole range", "[accuracy]", float, double) {
  check_accuracy(BINARY(atan2), whole_range<TestType>(2));
}

TEMPLATE_TEST_CASE("pow is accurate, even where it magnifies the error of a logarithm", "[accuracy]", float,
                   double) {
  Cases<TestType> cases = whole_range<TestType>(2);
  Draws draws;
  for (int i = 0; i < random_cases; ++i) {
    const Exact x = std::abs(draws.operand<TestType>());
    cases.add(x, draws.within(1.2L * Limits<TestType>::max_exponent) / std::log2(x));
  }
  check_accuracy(BINARY(pow), cases);
}

TEMPLATE_TEST_CASE("fmod is exact, even where the quotient is all but whole", "[accuracy]", float, double) {
  Cases<TestType> cases = whole_range<TestType>(2);
  Draws draws;
  for (int i = 0; i < random_cases; ++i) {
    const Exact y = draws.operand<TestType>();
    cases.add(y * draws.whole(Limits<TestType>::digits + 2), y);
  }
  check_accuracy(BINARY(fmod, 0), cases);
}

TEMPLATE_TEST_CASE("results that people expect to be exact are exact", "[accuracy]", float, double) {
  using L = Limits<TestType>;
  Cases<TestType> exponents;
  Cases<TestType> powers_of_two;
  for (int n = L::min_exponent - L::digits; n < L::max_exponent; ++n) {
    exponents.add(n);
    powers_of_two.add(std::ldexp(1.0L, n));
  }
  check_accuracy(UNARY(exp2, 0), exponents);
  check_accuracy(UNARY(log2, 0), powers_of_two);

  const Cases<TestType> zeros{{0.0, -0.0}, {0, 0}};
  for (const Function& function : {UNARY(exp, 0), UNARY(cos, 0), UNARY(cosh, 0)})
    check_accuracy(function, zeros);

  Cases<TestType> powers = whole_range<TestType>(1);
  std::ranges::fill(powers.y, 1);
  for (int base = -10; base <= 10; ++base) {
    for (int exponent = 0; exponent <= 7; ++exponent) powers.add(base, exponent);
  }
  check_accuracy(BINARY(pow, 0), powers);
}

TEMPLATE_TEST_CASE("tanh and erf reach 1 and never pass it", "[accuracy]", float, double) {
  Cases<TestType> cases;
  for (int i = 0; i <= random_cases; ++i) cases.add(25.0L * i / random_cases);
  cases.add(infinity);
  test::on_each_place([&](const test::Place& place) {
    for (const Function& function : {UNARY(tanh), UNARY(erf)}) {
      INFO(function.name);
      const std::vector<TestType> results = cases.through(function, place.device);
      CHECK(std::ranges::max(results) == 1);
      CHECK(results.back() == 1);
    }
  });
}
