// What the Eigen tests share. Eigen itself is the reference.
#pragma once

#include "test/support/catch.hpp"
#include "test/support/places.hpp"

#include <sinter/eigen.hpp>

#include <limits>
#include <vector>

namespace test {

// The two sides of the threshold.
inline constexpr sn::EigenOptions always_fused{.fallback = false, .min_size = 0};
inline constexpr sn::EigenOptions never_fused{.min_size = std::numeric_limits<std::int64_t>::max()};
inline constexpr sn::EigenOptions fused_with_fallback{.min_size = 0};

// The elements as they lie in memory.
template <class Plain>
std::vector<double> elements_of(const Plain& plain) {
  std::vector<double> elements;
  for (Eigen::Index i = 0; i < plain.size(); ++i) elements.push_back(static_cast<double>(plain.data()[i]));
  return elements;
}

// Each element may be off by `tolerance` times the larger of 1 and its size. With 0, zeros' signs count too.
void check_elements(const std::vector<double>& got, const std::vector<double>& want, double tolerance);

template <class Plain>
void check_same(const Plain& got, const Plain& want, double tolerance = 0) {
  if constexpr (requires { got.rows(); }) {
    CHECK((got.rows() == want.rows() && got.cols() == want.cols()));
  } else {
    CHECK(sn::Dims(got.dimensions()) == sn::Dims(want.dimensions()));
  }
  check_elements(elements_of(got), elements_of(want), tolerance);
}

// Uniform over [low, high), and the same in every run.
double next_random(double low, double high);

template <class Plain>
Plain random(Plain plain, double low = -2, double high = 2) {
  for (Eigen::Index i = 0; i < plain.size(); ++i)
    plain.data()[i] = static_cast<typename Plain::Scalar>(next_random(low, high));
  return plain;
}

// What `work` adds to the counters.
sn::Stats cost_of(const std::function<void()>& work);

// Checks that `work` throws an `Error` whose message holds `words`.
template <class Error>
void check_throws(const std::function<void()>& work, const std::string& words) {
  INFO(words);
  try {
    work();
    FAIL_CHECK("nothing was thrown");
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(std::string(error.what()).find(words) != std::string::npos);
  }
}

// Calls `body` with `fused`, and then with the options that leave every statement to Eigen.
void on_both_sides(const std::function<void(const sn::EigenOptions&)>& body,
                   const sn::EigenOptions& fused = always_fused);

template <class T, int Order = Eigen::ColMajor>
using Table = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic, Order>;

template <int Order, class E>
void check_agrees(const char* text, const E& expression, double tolerance = 0) {
  INFO(text);
  using Result = Table<typename E::Scalar, Order>;
  Result want, got;
  want = expression;
  const std::int64_t launches = sn::stats().launches;
  sn::fused(got, always_fused) = expression;
  CHECK((want.size() == 0 || sn::stats().launches > launches));
  check_same(got, want, tolerance);
}

}  // namespace test

// For a template with the parameter `Order`. The first must give Eigen's very bits.
#define SAME(...) test::check_agrees<Order>(#__VA_ARGS__, __VA_ARGS__)
#define CLOSE(...) test::check_agrees<Order>(#__VA_ARGS__, __VA_ARGS__, 2e-6)

#define IN_BOTH_ORDERS(name) \
  TEMPLATE_TEST_CASE_SIG(name, "", ((int Order), Order), (Eigen::ColMajor), (Eigen::RowMajor))
