// The math functions beside the C library's, the error between them, and operands that are apt to show it.
#pragma once

#include "ir/op.hpp"

#include <sinter/sinter.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace test::accuracy {

using Exact = long double;
using sinter::Tensor;

inline constexpr double allowed_ulps = 4;
inline constexpr Exact infinity = std::numeric_limits<Exact>::infinity();

template <class T>
using Limits = std::numeric_limits<T>;

struct Function {
  const char* name;
  Tensor (*actual)(const Tensor& x, const Tensor& y);
  Exact (*expected)(Exact x, Exact y);
  // Ample for float32, and many times quicker.
  double (*roughly)(double x, double y);
  double ulps = allowed_ulps;
};

inline Function function_of(const char* name, decltype(Function::actual) actual, auto expected,
                            double ulps = allowed_ulps) {
  return {name, actual, expected, expected, ulps};
}

#define UNARY(name, ...)                                                     \
  function_of(                                                               \
      #name, [](const Tensor& x, const Tensor&) { return sinter::name(x); }, \
      [](auto x, auto) { return std::name(x); } __VA_OPT__(, ) __VA_ARGS__)
#define BINARY(name, ...) \
  function_of(#name, sinter::name, [](auto x, auto y) { return std::name(x, y); } __VA_OPT__(, ) __VA_ARGS__)

inline std::vector<Function> unary_functions() {
#define SINTER_ROW(name, arity, rule, cost) UNARY(name),
  return {UNARY(sqrt, 0.5),
          function_of(
              "rsqrt", [](const Tensor& x, const Tensor&) { return sinter::rsqrt(x); },
              [](auto x, auto) { return 1 / std::sqrt(x); }),
          SINTER_ELEMENTARY_OPS(SINTER_ROW)};
#undef SINTER_ROW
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

  std::vector<T> through(const Function& function, sinter::Device device) const {
    return function.actual(sinter::tensor(x).to(device), sinter::tensor(y).to(device))
        .template to_vector<T>();
  }
};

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
Cases<T> whole_range(int arity, int random_cases = 20'000) {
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

}  // namespace test::accuracy
