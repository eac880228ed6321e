// Traced functions: their keys, arguments, results and captures.
#include "test/support/allocations.hpp"
#include "test/support/check.hpp"

#include <array>

namespace test {
namespace {

using sn::Tensor;

struct Settings {
  int repeats;
  std::string label;
  bool operator==(const Settings&) const = default;
};

TEST_CASE("jit traces once for each shape, dtype, strides and options", "[jit]") {
  on_each_device([](const Place& place) {
    int traces = 0;
    const auto twice = sn::jit([&](const Tensor& x) {
      ++traces;
      return x * 2;
    });
    const Tensor x = floats({1, 2, 3, 4}, {2, 2}, place);
    CHECK(values_of(twice(x)) == Values{2, 4, 6, 8});

    const Tensor y = floats({5, 6, 7, 8}, {2, 2}, place);
    const Cost warm = cost_of([&] { CHECK(values_of(twice(y)) == Values{10, 12, 14, 16}); });
    CHECK(traces == 1);
    CHECK(warm.compiles + warm.plans == 0);
    CHECK(warm.launches == 1);

    CHECK(values_of(twice(sn::transpose(x))) == Values{2, 6, 4, 8});
    CHECK(twice(sn::reshape(x, {4})).shape() == sn::Shape{4});
    CHECK(twice(sn::astype(x, int8)).dtype() == int8);
    CHECK(traces == 4);

    const sn::ContextScope scope(sn::Context({.fuse = false, .cpu_isa = place.options.cpu_isa}));
    twice(x);
    CHECK(traces == 5);
  });
}

TEST_CASE("a plan made for aligned memory is not used for unaligned memory", "[jit]") {
  on_each_place([](const Place& place) {
    const auto total = sn::jit([](const Tensor& x) { return sn::sum(x); });
    const Tensor numbers = sn::arange(1040, float32, place.device);
    sn::eval(numbers);
    for (const int first : {0, 1, 2, 4, 16})
      CHECK(total(sn::slice(numbers, 0, first, first + 1024)).item<float>() == 1024 * first + 1023 * 512);
  });
}

TEST_CASE("arguments other than tensors are part of the key", "[jit]") {
  on_each_device([](const Place& place) {
    int traces = 0;
    const auto f = sn::jit([&](const Tensor& x, const sn::Axes& axes, sn::Static<double> gain,
                               const Settings& settings, std::string_view mode) {
      ++traces;
      return (mode == "sum" ? sn::sum(x, axes) : sn::max(x, axes)) * gain.value * settings.repeats;
    });
    const Tensor x = floats({1, 2, 3, 4}, {2, 2}, place);
    for (int round = 0; round < 2; ++round) {
      CHECK(values_of(f(x, 0, 1.0, {1, "a"}, std::string("sum"))) == Values{4, 6});
      CHECK(values_of(f(x, 1, 1.0, {1, "a"}, "sum")) == Values{3, 7});
      CHECK(values_of(f(x, 1, 0.5, {1, "a"}, "sum")) == Values{1.5, 3.5});
      CHECK(values_of(f(x, 1, 1.0, {3, "a"}, "sum")) == Values{9, 21});
      CHECK(values_of(f(x, 1, 1.0, {1, "b"}, "sum")) == Values{3, 7});
      CHECK(values_of(f(x, 1, 1.0, {1, "a"}, "max")) == Values{2, 4});
      CHECK(traces == 6);
    }
  });
}

TEST_CASE("tensors may come and go in vectors, tuples and optionals", "[jit]") {
  on_each_device([](const Place& place) {
    int traces = 0;
    const auto f = sn::jit([&](const Tensors& terms, const std::optional<Tensor>& bias,
                               const std::pair<Tensor, int>& scaled) {
      ++traces;
      Tensors results;
      for (const Tensor& term : terms) results.push_back(term + scaled.first * scaled.second);
      return std::tuple{results, bias ? std::optional(*bias + 1) : std::nullopt, std::array{-scaled.first}};
    });
    const Tensor a = floats({1}, place);
    const Tensor b = floats({10}, place);
    const Tensor c = floats({100}, place);
    for (int round = 0; round < 2; ++round) {
      const auto [two, absent, negated] = f({a, b}, std::nullopt, {c, 2});
      REQUIRE(two.size() == 2);
      CHECK(two[1].item<float>() == 210);
      CHECK(!absent.has_value());
      CHECK(negated[0].item<float>() == -100);

      const auto [one, present, unused] = f({a}, b, {c, 2});
      CHECK(one.size() == 1);
      CHECK(present.value().item<float>() == 11);
      CHECK(traces == 2);
    }
  });
}

TEST_CASE("a number passed for a tensor is a weak run-time scalar", "[jit]") {
  on_each_device([](const Place& place) {
    int traces = 0;
    const auto scale = sn::jit([&](const Tensor& x, const Tensor& gain) {
      ++traces;
      return x * (gain + 1);
    });
    const Tensor x = sn::astype(floats({1, 2}, place), float16);
    for (const double gain : {0.0, -1.0, 0.5, 7.0}) {
      const Tensor y = scale(x, gain);
      CHECK(y.dtype() == float16);
      CHECK(y.device() == place.device);
      CHECK(values_of(y) == Values{gain + 1, 2 * gain + 2});
    }
    CHECK(traces == 1);

    const Tensor integers = sn::astype(x, int64);
    CHECK(scale(integers, 0.5).dtype() == float32);
    CHECK(values_of(scale(integers, std::int64_t{1} << 60)) == Values{0x1p60L + 1, 0x1p61L + 2});
    CHECK(values_of(scale(sn::astype(x, float64), 0.1))[0] == 0.1 + 1);
  });
}

TEST_CASE("one tensor may be passed twice, and then two", "[jit]") {
  on_each_device([](const Place& place) {
    const auto subtract = sn::jit([](const Tensor& a, const Tensor& b) { return a - b; });
    const Tensor x = floats({5, 7}, place);
    CHECK(values_of(subtract(x, x)) == Values{0, 0});
    CHECK(values_of(subtract(x, floats({1, 2}, place))) == Values{4, 5});
    CHECK(values_of(subtract(x * 3, x)) == Values{10, 14});
  });
}

TEST_CASE("jit functions nest, fuse across the nesting, and have a nameable type", "[jit]") {
  on_each_device([](const Place& place) {
    const sn::Function<Tensor(Tensor)> square = sn::jit([](const Tensor& x) { return x * x; });
    const sn::Function<Tensor(Tensor, Tensor)> outer = [&](const auto& a, const auto& b) {
      return square(a) + square(b + 1);
    };
    const Tensor x = floats({1, 2}, place);
    CHECK(cost_of([&] { CHECK(values_of(outer(x, x)) == Values{5, 13}); }).launches == 1);
    CHECK(values_of(square(x)) == Values{1, 4});

    const auto copy = outer;  // NOLINT(performance-unnecessary-copy-initialization): the copy is under test
    CHECK(cost_of([&] { copy(x, x); }).plans == 0);
    CHECK_THROWS_AS(sn::Function<Tensor(Tensor)>()(x), sn::Error);
  });
}

TEST_CASE("a captured tensor is bound when traced, and later writes to it are seen", "[jit]") {
  on_each_device([](const Place& place) {
    Tensor weights = floats({1, 2}, place);
    const Tensor bound = weights;
    const Tensor lazy = floats({10, 20}, place) * 10;
    const auto f = sn::jit([&](const Tensor& x) { return x * weights + lazy; });
    const Tensor x = floats({3, 4}, place);
    CHECK(values_of(f(x)) == Values{103, 208});
    sn::assign(weights, 5);
    CHECK(values_of(f(x)) == Values{115, 220});
    weights = floats({0, 0}, place);
    CHECK(values_of(f(x)) == Values{115, 220});
    sn::assign(lazy, 0);
    CHECK(values_of(f(bound)) == Values{25, 25});
  });
}

TEST_CASE("a traced value can be neither read nor kept", "[jit]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats({1}, place);
    CHECK_ERROR(sn::jit([](const Tensor& t) { return t * (t + 1).item<float>(); })(x), TraceError, "jit");
    CHECK_ERROR(sn::jit([](const Tensor& t) { t.data(); })(x), TraceError, "jit");

    Tensor escaped;
    const auto leaky = sn::jit([&](const Tensor& t) {
      escaped = t + 1;
      return t * 2;
    });
    // The error may come when the call returns, or when the value is used.
    CHECK_ERROR(values_of(leaky(x) + escaped), TraceError, "jit");
    CHECK_THROWS_AS(values_of(escaped), sn::TraceError);
    CHECK_THROWS_AS(sn::jit([&](const Tensor& t) { return t + escaped; })(x), sn::TraceError);
    CHECK(values_of(x + 1) == Values{2});
  });
}

TEST_CASE("an exception leaves a trace undone, and the next call traces again", "[jit]") {
  on_each_device([](const Place& place) {
    bool fails = true;
    const auto f = sn::jit([&](const Tensor& x) {
      sn::assign(x, x + 1);
      if (fails) throw std::logic_error("the host's own");
    });
    const Tensor x = floats({1}, place);
    CHECK_THROWS_AS(f(x), std::logic_error);
    CHECK(x.item<float>() == 1);
    fails = false;
    f(x);
    CHECK(x.item<float>() == 2);
  });
}

TEST_CASE("returned arguments and views alias as they would outside jit", "[jit]") {
  on_each_device([](const Place& place) {
    const auto f = sn::jit([](const Tensor& x) {
      const Tensor y = x * 10;
      return std::array{x, sn::slice(x, 0, 1), y, sn::flip(y), x * 10};
    });
    for (int round = 0; round < 2; ++round) {
      const Tensor x = floats({1, 2, 3}, place);
      const auto [same, tail, y, reversed, twin] = f(x);
      sn::assign(x, -x);
      sn::assign(y, y + 1);
      CHECK(values_of(same) == Values{-1, -2, -3});
      CHECK(values_of(tail) == Values{-2, -3});
      CHECK(values_of(reversed) == Values{31, 21, 11});
      CHECK(values_of(twin) == Values{10, 20, 30});
    }
  });
}

TEST_CASE("each call has results of its own", "[jit]") {
  on_each_device([](const Place& place) {
    const auto f =
        sn::jit([&](const Tensor& x) { return std::pair{x + 1, sn::zeros({1}, float32, place.device)}; });
    const auto [first, zero] = f(floats({1}, place));
    sn::assign(zero, 9);
    const auto [second, another_zero] = f(floats({2}, place));
    CHECK(first.item<float>() == 2);
    CHECK(second.item<float>() == 3);
    CHECK(another_zero.item<float>() == 0);
  });
}

TEST_CASE("a warm call into host memory does not allocate", "[jit]") {
  on_each_device([](const Place& place) {
    if (place.is_gpu() || place.options.cpu_isa == sn::CpuIsa::interpreter) return;
    const auto f =
        sn::jit([](const Tensor& out, const Tensor& in, const Tensor& gain) { sn::assign(out, in * gain); });
    const std::vector<float> source(64, 2);
    std::vector<float> target(64);
    const auto allocations_in = [](const auto& call) {
      call();
      const std::int64_t before = allocations();
      for (int i = 0; i < 100; ++i) call();
      return allocations() - before;
    };
    CHECK(allocations_in([] { return std::make_shared<int>(); }) == 100);
    CHECK(allocations_in([&] { f(sn::borrow(target.data(), {64}), sn::borrow(source.data(), {64}), 3.0); }) ==
          0);
    CHECK(target == std::vector<float>(64, 6));
  });
}

}  // namespace
}  // namespace test
