// Contexts, caches, threads, and the host's own state.
#include "test/support/check.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <future>
#include <latch>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace test {
namespace {

using sn::Tensor;

// Starts the calls together, each on a thread of its own under the caller's context.
template <class Work>
auto on_threads(int count, Work work) {
  const sn::Context context = sn::Context::current();
  std::latch start(count);
  std::vector<std::future<decltype(work(0))>> futures;
  futures.reserve(count);
  for (int i = 0; i < count; ++i)
    futures.push_back(std::async(std::launch::async, [&, i] {
      const sn::ContextScope scope(context);
      start.arrive_and_wait();
      return work(i);
    }));
  for (const auto& future : futures) future.wait();
  std::vector<decltype(work(0))> results;
  results.reserve(count);
  for (auto& future : futures) results.push_back(future.get());
  return results;
}

class ScopedLimits {
 public:
  explicit ScopedLimits(const sn::CacheLimits& limits) { sn::set_cache_limits(limits); }
  ~ScopedLimits() { sn::set_cache_limits({}); }
};

// Rounds upwards and, where the processor can, flushes subnormals to zero.
class OddFloatMode {
 public:
  OddFloatMode() {
    std::fegetenv(&saved_);
    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | flush_bits);
#endif
  }
  ~OddFloatMode() { std::fesetenv(&saved_); }

  static bool is_in_force() {
#ifdef __x86_64__
    if ((_mm_getcsr() & flush_bits) != flush_bits || _MM_GET_ROUNDING_MODE() != _MM_ROUND_UP) return false;
#endif
    return std::fegetround() == FE_UPWARD;
  }

 private:
  static constexpr unsigned flush_bits = 0x8040;
  std::fenv_t saved_{};
};

TEST_CASE("a scope makes a context current, on its own thread only", "[context]") {
  const auto threads = [] { return sn::Context::current().options().threads; };
  {
    const sn::ContextScope outer(sn::Context({.threads = 3}));
    {
      const sn::ContextScope inner(sn::Context({.threads = 5}));
      CHECK(threads() == 5);
      CHECK(std::async(std::launch::async, threads).get() == 0);
    }
    CHECK(threads() == 3);
  }
  CHECK(threads() == 0);
}

TEST_CASE("building runs nothing, and a rebuilt graph hits the cache", "[context]") {
  on_each_device([](const Place& place) {
    sn::clear_caches();
    const Tensor x = floats({1, 2, 3, 4}, {2, 2}, place);
    Tensor y;
    const Cost building = cost_of([&] { y = sn::softmax(x); });
    CHECK(building.compiles + building.launches + building.plans == 0);

    const Cost first = cost_of([&] { sn::eval(y); });
    CHECK(first.compiles == 1);
    CHECK(first.launches == 1);
    CHECK(cost_of([&] { sn::eval(y); }).launches == 0);

    const Cost again = cost_of([&] { sn::eval(sn::softmax(floats({5, 6, 7, 8}, {2, 2}, place))); });
    CHECK(again.compiles + again.plans == 0);
    CHECK(again.launches == 1);
  });
}

TEST_CASE("300 batch sizes compile at most 8 kernels", "[context]") {
  on_each_device([](const Place& place) {
    constexpr int width = 256;
    const Tensor ones = floats(std::vector<float>(300 * width, 1), {300, width}, place);
    // `expected` gives the value of every element of the result.
    const auto compiles_of = [&](Tensor (*f)(const Tensor&), Real (*expected)(int batch)) {
      sn::clear_caches();
      int wrong = 0;
      const Cost cost = cost_of([&] {
        for (int batch = 1; batch <= 300; ++batch)
          for (const Real value : values_of(f(sn::slice(ones, 0, 0, batch))))
            wrong += value != expected(batch);
      });
      CHECK(wrong == 0);
      return cost.compiles;
    };
    CHECK(compiles_of([](const Tensor& x) { return x * x + 2; }, [](int) { return 3.0L; }) <= 8);
    CHECK(compiles_of([](const Tensor& x) { return sn::softmax(x); }, [](int) { return 1.0L / width; }) <= 8);
    CHECK(compiles_of([](const Tensor& x) { return sn::sum(x, 0); },
                      [](int batch) -> Real { return batch; }) <= 8);
  });
}

TEST_CASE("a changing scalar compiles at most 2 kernels", "[context]") {
  on_each_device([](const Place& place) {
    sn::clear_caches();
    const Tensor x = floats({2}, place);
    const Cost cost = cost_of([&] {
      for (int step = -20; step < 100; ++step) CHECK((x * (0.5 * step) + step).item<float>() == 2 * step);
    });
    CHECK(cost.compiles <= 2);
  });
}

TEST_CASE("the caches keep within their limits, and drop the least recently used", "[context]") {
  on_each_device([](const Place& place) {
    sn::clear_caches();
    const ScopedLimits limits({.kernels = 3, .plans = 3, .pooled_bytes = 0});
    const Tensor x = floats({4}, place);
    const auto kept = sn::jit([](const Tensor& t) { return t * t; });
    kept(x);
    sn::eval(sn::sqrt(x));
    for (const auto f : {sn::exp, sn::log, sn::floor, sn::ceil, sn::abs, sn::tanh}) {
      sn::eval(f(x));
      CHECK(cost_of([&] { sn::eval(sn::sqrt(x)); }).compiles == 0);
      CHECK(sn::stats().cached_kernels <= 3);
      CHECK(sn::stats().cached_plans <= 3 + 1);
    }
    CHECK(cost_of([&] { sn::eval(sn::exp(x)); }).compiles == 1);
    CHECK(kept(x).item<float>() == 16);
  });
}

TEST_CASE("clear_caches drops everything, and what was made still works", "[context]") {
  on_each_device([](const Place& place) {
    const auto f = sn::jit([](const Tensor& t) { return t * t; });
    const Tensor x = floats({3}, place);
    const Tensor y = f(x);
    CHECK(sn::stats().cached_kernels > 0);
    sn::clear_caches();
    CHECK(sn::stats().cached_kernels == 0);
    CHECK(sn::stats().cached_plans == 0);
    CHECK(y.item<float>() == 9);
    CHECK(cost_of([&] { CHECK(f(x).item<float>() == 9); }).compiles == 1);
  });
}

TEST_CASE("threads that want one key compile it once", "[context]") {
  on_each_device([](const Place& place) {
    sn::clear_caches();
    const Tensor x = floats({1, 2, 3}, place);
    std::atomic<int> traces = 0;
    const auto f = sn::jit([&](const Tensor& t) {
      ++traces;
      return sn::sum(t * t);
    });
    const Tensor shared = sn::sum(x * x * x);
    const auto expect_once = [](float expected, const std::function<Tensor()>& result) {
      const Cost cost = cost_of([&] {
        CHECK(on_threads(8, [&](int) { return result().item<float>(); }) == std::vector<float>(8, expected));
      });
      CHECK(cost.compiles == 1);
    };
    expect_once(6, [&] { return sn::sum(x); });
    expect_once(14, [&] { return f(x); });
    expect_once(36, [&] { return Tensor(shared); });
    CHECK(traces == 1);
  });
}

TEST_CASE("threads may share inputs while another clears the caches", "[context]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats(std::vector<float>(1000, 1), place);
    const auto f = sn::jit([](const Tensor& t, const Tensor& gain) { return sn::sum(t * gain); });
    const auto mistakes = on_threads(6, [&](int thread) {
      int wrong = 0;
      for (int step = 0; step < 100; ++step) {
        if (thread == 0 && step % 25 == 0) sn::clear_caches();
        wrong += (thread % 2 == 0 ? f(x, step) : sn::sum(x * step)).item<float>() != 1000 * step;
      }
      return wrong;
    });
    CHECK(mistakes == std::vector<int>(6, 0));
  });
}

TEST_CASE("the host's floating-point mode is left alone and changes no result", "[context]") {
  // Long enough to be shared among threads, and with results that are subnormal.
  const Expr x = input(float32, {200'000}, {1, 0.1, 7, 1e-38, 3e-40, 2.5});
  const Exprs expected{x / 3, x * 0.7, map("round", {x}), astype(x, float16)};
  on_each_place([&](const Place& place) {
    sn::clear_caches();
    Tensors outputs;
    {
      const OddFloatMode mode;
      outputs = build(expected, place.device);
      sn::eval(outputs);
      CHECK(OddFloatMode::is_in_force());
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      CAPTURE(i);
      CHECK(std::ranges::equal(values_of(outputs[i]), expected[i].array().elements, {}, {}, &Range::low));
    }
  });
}

TEST_CASE("a cache folder's name and bound are checked", "[context]") {
  CHECK_THROWS_AS(sn::Context({.cache_dir = std::string("a\0b", 3)}), sn::ValueError);
  CHECK_THROWS_AS(sn::set_cache_limits({.disk_bytes = -1}), sn::ValueError);
  CHECK_THROWS_AS(sn::set_cache_limits({.pooled_bytes = -1}), sn::ValueError);
}

}  // namespace
}  // namespace test
