// Floats of 8 and 4 bits as tables of their values, in which rounding is a search.
#pragma once

#include "test/support/check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace test {

inline constexpr double infinite = std::numeric_limits<double>::infinity();
inline constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

using Doubles = std::vector<double>;
using Codes = std::vector<int>;

struct Minifloat {
  int sign_bit;
  Doubles magnitudes;  // by code
  // The last of those is where the next number would be, and stands for infinity.
  bool overflows = false;

  double largest() const { return magnitudes.end()[overflows ? -2 : -1]; }

  double value(int code) const {
    const int place = code & ~sign_bit;
    if (place >= std::ssize(magnitudes)) return no_number;
    const double magnitude = magnitudes[place] > largest() ? infinite : magnitudes[place];
    return code == place ? magnitude : -magnitude;
  }

  int code(double x) const {
    if (std::isnan(x)) return sign_bit - 1;
    int place = 0;
    for (; place + 1 < std::ssize(magnitudes); ++place) {
      const double halfway = (magnitudes[place] + magnitudes[place + 1]) / 2;
      if (std::abs(x) < halfway || (std::abs(x) == halfway && place % 2 == 0)) break;
    }
    return place | (std::signbit(x) ? sign_bit : 0);
  }

  int saturated_code(double x) const { return code(std::clamp(x, -largest(), largest())); }
};

// The step doubles with each binade after the first.
inline Doubles ladder(double step, int steps_in_binade, double last) {
  Doubles values{0};
  while (values.back() < last) {
    if (values.back() == 2 * steps_in_binade * step) step *= 2;
    values.push_back(values.back() + step);
  }
  return values;
}

inline const Minifloat& minifloat(sn::DType dtype) {
  static const Minifloat e4m3{0x80, ladder(0x1p-9, 8, 448)}, e5m2{0x80, ladder(0x1p-16, 4, 65536), true};
  return dtype == sn::DType::float8_e4m3fn ? e4m3 : e5m2;
}

inline const Minifloat& e2m1() {
  static const Minifloat format{8, {0, 0.5, 1, 1.5, 2, 3, 4, 6}};
  return format;
}

inline auto float8_dtypes() {
  return Catch::Generators::values({sn::DType::float8_e4m3fn, sn::DType::float8_e5m2});
}

inline sn::Tensor from_codes(const Codes& codes, sn::DType dtype, const sn::Shape& shape,
                             const Place& place) {
  const auto bytes = std::make_shared<const std::vector<std::uint8_t>>(codes.begin(), codes.end());
  return sn::borrow(static_cast<const void*>(bytes->data()), dtype, shape, {.owner = bytes}).to(place.device);
}

// The bytes as they are stored.
inline Codes codes_of(const sn::Tensor& x) {
  Codes codes;
  if (x.dtype() == sn::DType::float8_e4m3fn) {
    for (const auto element : x.to_vector<sn::Float8E4M3FN>()) codes.push_back(element.bits);
  } else if (x.dtype() == sn::DType::float8_e5m2) {
    for (const auto element : x.to_vector<sn::Float8E5M2>()) codes.push_back(element.bits);
  } else {
    codes = x.to_vector<int>();
  }
  return codes;
}

// Zeros must have the same sign, and any NaN matches any other.
inline void check_same(const sn::Tensor& x, const Doubles& expected) {
  const Doubles actual = x.to_vector<double>();
  const auto same = [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  REQUIRE(actual.size() == expected.size());
  const auto [got, wanted] = std::ranges::mismatch(actual, expected, same);
  if (got != actual.end()) FAIL("element " << got - actual.begin() << " is " << *got << ", not " << *wanted);
}

}  // namespace test
