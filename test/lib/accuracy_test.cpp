// The math functions against the C library's long double ones, over the whole range of both float widths.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "test/support/check.hpp"

namespace {

using Exact = long double;
using sn::Tensor;

constexpr double allowed_ulps = 4;
constexpr Exact infinity = std::numeric_limits<Exact>::infinity();
constexpr int random_cases = 20'000;

template <class T>
using Limits = std::numeric_limits<T>;

struct Function {
  const char* name;
  Tensor (*actual)(const Tensor& x, const Tensor& y);
  Exact (*expected)(Exact x, Exact y);
  double ulps = allowed_ulps;
};

#define UNARY(name, ...)                                               \
  Function {                                                           \
    #name, [](const Tensor& x, const Tensor&) { return sn::name(x); }, \
        [](Exact x, Exact) { return std::name(x); }, __VA_ARGS__       \
  }
#define BINARY(name, ...)                                                          \
  Function {                                                                       \
    #name, sn::name, [](Exact x, Exact y) { return std::name(x, y); }, __VA_ARGS__ \
  }

// The error in units of T's last place. It is infinite if a NaN, a zero or a sign is wrong.
template <class T>
Exact ulps_between(T actual, Exact expected) {
  if (std::isnan(actual) || std::isnan(expected))
    return std::isnan(actual) && std::isnan(expected) ? 0 : infinity;
  if (std::signbit(actual) != std::signbit(expected)) return infinity;
  if (expected == 0 || std::isinf(expected)) return actual == expected ? 0 : infinity;
  // Overflow counts as the step after the largest value.
  const Exact overflow = std::ldexp(1.0L, Limits<T>::max_exponent);
  const Exact wanted = std::min(std::abs(expected), overflow);
  const int exponent = std::max(std::ilogb(wanted) + 1, Limits<T>::min_exponent);
  return std::ldexp(std::abs(std::min<Exact>(std::abs(actual), overflow) - wanted),
                    Limits<T>::digits - exponent);
}

template <class T>
struct Cases {
  std::vector<T> x;
  std::vector<T> y;

  void add(Exact first, Exact second = 0) {
    x.push_back(static_cast<T>(first));
    y.push_back(static_cast<T>(second));
  }

  std::vector<T> through(const Function& function, const test::Place& place) const {
    return function.actual(sn::tensor(x).to(place.device), sn::tensor(y).to(place.device))
        .template to_vector<T>();
  }
};

template <class T>
void check_accuracy(const Function& function, const Cases<T>& cases) {
  std::vector<Exact> expected(cases.x.size());
  std::ranges::transform(cases.x, cases.y, expected.begin(), function.expected);
  test::on_each_place([&](const test::Place& place) {
    const std::vector<T> actual = cases.through(function, place);
    std::vector<Exact> errors(expected.size());
    std::ranges::transform(actual, expected, errors.begin(), ulps_between<T>);
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    INFO(fmt::format("{} of x = {}, y = {} gave {}, not {}", function.name, cases.x[worst], cases.y[worst],
                     actual[worst], expected[worst]));
    CHECK(errors[worst] <= function.ulps);
  });
}

// Special values and the points where results overflow or vanish, with their neighbours, in both signs.
template <class T>
std::vector<T> landmarks() {
  using L = Limits<T>;
  std::vector<T> values;
  for (const T x :
       {T{0}, T{0.5}, T{1}, T{1.5}, T{2}, T{3}, T{1000}, L::denorm_min(), L::min(), L::epsilon(),
        1 / L::epsilon(), 2 / L::epsilon(), L::max(), L::infinity(), L::quiet_NaN(), T{L::max_exponent},
        std::log(L::max()), std::acosh(L::max()), std::log(L::denorm_min())}) {
    for (const T near : {std::nextafter(x, T{0}), x, std::nextafter(x, 2 * x)}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

class Draws {
 public:
  int below(int limit) { return static_cast<int>(engine_() % limit); }

  // From -limit to limit.
  Exact within(Exact limit) { return static_cast<std::int64_t>(engine_()) * 0x1p-63L * limit; }

  // Bit patterns alone would seldom land where a function does anything of interest.
  template <class T>
  T operand() {
    switch (below(9)) {
      case 0: return std::bit_cast<T>(static_cast<Bits<T>>(engine_()));
      case 1: return within(Limits<T>::min());
      case 2: return within(1);
      case 3: return within(6);
      case 4: return within(1.2L * Limits<T>::max_exponent);
      case 5: return within(std::ldexp(1.0L, below(90) - 45));
      case 6: return 1 + within(std::ldexp(1.0L, -below(30)));
      case 7: return std::round(within(30)) / 2;
      default: return whole(42) * std::numbers::pi_v<Exact> / 2;
    }
  }

  // An integer of up to this many bits.
  Exact whole(int bits) { return std::round(within(std::ldexp(1.0L, below(bits + 1)))); }

 private:
  template <class T>
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

  std::mt19937_64 engine_;
};

template <class T>
Cases<T> whole_range(int arity) {
  Cases<T> cases;
  for (const T y : arity == 2 ? landmarks<T>() : std::vector<T>{0}) {
    for (const T x : landmarks<T>()) cases.add(x, y);
  }
  Draws draws;
  for (int i = 0; i < random_cases; ++i) {
    const T x = draws.operand<T>();
    cases.add(x, draws.operand<T>());
  }
  return cases;
}

}  // namespace

TEMPLATE_TEST_CASE("functions of one operand are accurate over the whole range", "[accuracy]", float,
                   double) {
  const Function rsqrt{"rsqrt", [](const Tensor& x, const Tensor&) { return sn::rsqrt(x); },
                       [](Exact x, Exact) { return 1 / std::sqrt(x); }};
  const Function decay{"exp of -|x|", [](const Tensor& x, const Tensor&) { return sn::exp(-sn::abs(x)); },
                       [](Exact x, Exact) { return std::exp(-std::abs(x)); }};
  const Cases<TestType> cases = whole_range<TestType>(1);
  for (const Function& function :
       {UNARY(sqrt, 0.5), rsqrt, decay, UNARY(exp), UNARY(exp2), UNARY(expm1), UNARY(log), UNARY(log2),
        UNARY(log1p), UNARY(sin), UNARY(cos), UNARY(tan), UNARY(asin), UNARY(acos), UNARY(atan), UNARY(sinh),
        UNARY(cosh), UNARY(tanh), UNARY(erf)}) {
    check_accuracy(function, cases);
  }
}

TEMPLATE_TEST_CASE("rounding is exact, and keeps the sign of zero", "[accuracy]", float, double) {
  const Function round{"round", [](const Tensor& x, const Tensor&) { return sn::round(x); },
                       [](Exact x, Exact) { return std::nearbyint(x); }, 0};
  const Cases<TestType> cases = whole_range<TestType>(1);
  for (const Function& function : {UNARY(floor, 0), UNARY(ceil, 0), UNARY(trunc, 0), round}) {
    check_accuracy(function, cases);
  }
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
      const std::vector<TestType> results = cases.through(function, place);
      CHECK(std::ranges::max(results) == 1);
      CHECK(results.back() == 1);
    }
  });
}
