// Placeholders, and jit functions that are planned and compiled in the background.
#include "test/support/check.hpp"
#include "test/support/gate.hpp"
#include "test/support/host_allocator.hpp"
#include "test/support/plans.hpp"

#include <sstream>
#include <thread>

namespace test {
namespace {

using sn::placeholder;
using sn::Tensor;
using Future = std::shared_future<void>;

bool is_done(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

auto doubling(int& traces) {
  return sn::jit([&traces](const Tensor& x) {
    ++traces;
    return x * 2;
  });
}

auto adding_one() {
  return sn::jit([](const Tensor& to, const Tensor& from) { sn::assign(to, from + 1); });
}

// Preparing never takes more threads than this.
constexpr int most_threads = 4;

// Until the gate opens, nothing else that is prepared can start.
auto occupy_all_threads() {
  auto function = sn::jit([](const Tensor& x) { return -x; });
  for (int size = 1; size <= most_threads; ++size) function.prepare(placeholder({size}));
  return function;
}

struct Label {
  std::string text;
  bool operator==(const Label&) const = default;
};

TEST_CASE("a placeholder has a layout and views, on a device that need not be there", "[prepare]") {
  const sn::Device gpu = sn::Device::cuda(9);
  const Tensor x = sn::slice(sn::transpose(placeholder({1 << 20, 1 << 20}, int16, gpu)), 1, 1, 7, 2);
  CHECK(x.shape() == sn::Shape{1 << 20, 3});
  CHECK(x.strides() == sn::Strides{1, 2 << 20});
  CHECK(x.dtype() == int16);
  CHECK(x.device() == gpu);
  CHECK_ERROR(placeholder({-1}), ShapeError, "placeholder");
  CHECK_ERROR(placeholder({std::int64_t{1} << 62}), ShapeError, "placeholder", "bytes");
}

TEST_CASE("whatever needs a placeholder's elements is an error", "[prepare]") {
  const std::int64_t rows = GENERATE(0, 2);
  const Tensor p = placeholder({rows, 3}), real = sn::empty({rows, 3});
  std::ostringstream text;
  const std::vector<std::function<void()>> uses{
      [&] { (void)(p + 1); },
      [&] { (void)sn::sum(p); },
      [&] { (void)sn::softmax(p); },
      [&] { (void)sn::cumsum(p, 1); },
      [&] { (void)sn::astype(p, int8); },
      [&] { (void)sn::concat({real, p}, 0); },
      [&] { (void)sn::matmul(real, sn::transpose(p)); },
      [&] { (void)sn::take(p, sn::tensor({0}), 1); },
      [&] { (void)sn::take(sn::ones({3}), placeholder({rows}, int64), 0); },
      [&] { (void)p.to(sn::Device::cuda()); },
      [&] { (void)p.to_vector<float>(); },
      [&] { (void)p.data(); },
      [&] { (void)placeholder({}).item<float>(); },
      [&] { text << p; },
      [&] { sn::eval(placeholder({2})); },
      [&] { sn::explain(placeholder({2})); },
      [&] { sn::assign(p, 1); },
      [&] { sn::assign(real, p); },
      [&] { sn::jit([](const Tensor& x) { return x; })(p); },
      [&] { sn::jit([&] { return Tensor(p); })(); },
      [&] { sn::jit([&](const Tensor& x) { return x + p; }).prepare(real); },
      [&] { sn::jit([&](const Tensor& x) { return x + placeholder({3}); }).prepare(sn::empty({3})); },
      [&] { sn::jit([&](const Tensor& x) { sn::assign(p, x); })(real); },
  };
  for (std::size_t k = 0; k < uses.size(); ++k) {
    CAPTURE(rows, k);
    CHECK_ERROR(uses[k](), ValueError, "a placeholder has no elements");
  }
}

TEST_CASE("explain takes placeholders, even of a GPU that is not there", "[prepare]") {
  const auto function = sn::jit([](const Tensor& to, const Tensor& x) { sn::assign(to, sn::softmax(x)); });
  const auto explain_on = [&](sn::Device device, const std::string& target) {
    return only_kernel(function.explain(placeholder({64, 256}, float32, device),
                                        placeholder({64, 256}, float32, device), {.target = target}));
  };
  CHECK(
      explain_on(sn::Device::cpu(), "avx2").schedule ==
      only_kernel(function.explain(sn::empty({64, 256}), sn::empty({64, 256}), {.target = "avx2"})).schedule);
  if (plans_for("sm_90")) CHECK(explain_on(sn::Device::cuda(9), "sm_90").bytes_written == 64 * 256 * 4);
  const Tensor absent = placeholder({4}, float32, sn::Device::cuda(9));
  CHECK_ERROR(function.prepare(absent, absent), DeviceError, "cuda");
}

TEST_CASE("a call finds what was prepared for a placeholder and for its views", "[prepare]") {
  on_each_device([](const Place& place) {
    int traces = 0;
    const auto twice = doubling(traces);
    const Tensor x = floats({1, 2, 3, 4, 5, 6}, {2, 3}, place);
    sn::eval(x);
    const std::vector<std::pair<std::function<Tensor(const Tensor&)>, Values>> views{
        {[](const Tensor& t) { return t; }, {2, 4, 6, 8, 10, 12}},
        {[](const Tensor& t) { return sn::transpose(t); }, {2, 8, 4, 10, 6, 12}},
        {[](const Tensor& t) { return sn::slice(t, 0, 1); }, {8, 10, 12}},
        {[](const Tensor& t) { return sn::slice(t, 0, 0, 1); }, {2, 4, 6}},
        {[](const Tensor& t) { return sn::flip(t, 1); }, {6, 4, 2, 12, 10, 8}},
    };
    for (const auto& [view, doubled] : views) {
      const Tensor stand_in = view(placeholder({2, 3}, float32, place.device)), real = view(x);
      CHECK_FALSE(twice.is_ready(real));
      const Cost preparing = cost_of([&] { twice.prepare(stand_in).get(); });
      CHECK(preparing.plans == 1);
      CHECK(preparing.launches == 0);
      CHECK(twice.is_ready(stand_in));
      CHECK(twice.is_ready(real));
      Tensor result;
      const Cost call = cost_of([&] { result = twice(real); });
      CHECK(call.plans + call.compiles == 0);
      CHECK(values_of(result) == doubled);
    }
    CHECK(traces == std::ssize(views));
  });
}

TEST_CASE("a placeholder stands for const memory too, which is still never written", "[prepare]") {
  on_cpu([](const Place& place) {
    const auto function = adding_one();
    function.prepare(placeholder({2}), placeholder({2})).get();
    const std::vector<float> values{1, 2};
    const Tensor constant = sn::borrow(values.data(), {2}), x = floats({0, 0}, place);
    CHECK(cost_of([&] { function(x, constant); }).plans == 0);
    CHECK(values_of(x) == Values{2, 3});
    CHECK_ERROR(function(constant, x), ValueError, "jit", "pointer to const");
    CHECK_ERROR(function(sn::tile(sn::ones({1}), {2}), x), ValueError, "not a view");
    CHECK(values == std::vector<float>{1, 2});
  });
}

TEST_CASE("large arrays find their plan wherever in a cache line they start", "[prepare]") {
  on_each_fast_device([](const Place& place) {
    if (place.is_gpu()) return;
    constexpr std::int64_t size = 1 << 22;
    const auto function = adding_one();
    function.prepare(placeholder({size}), placeholder({size})).get();
    const Tensor to = sn::empty({size + 16}), from = sn::arange(size + 16, float32);
    sn::eval(from);
    for (const int to_start : {0, 4, 12}) {
      for (const int from_start : {0, 8}) {
        const Tensor target = sn::slice(to, 0, to_start, to_start + size);
        const Cost call =
            cost_of([&] { function(target, sn::slice(from, 0, from_start, from_start + size)); });
        CHECK(call.plans + call.compiles == 0);
        CHECK(target.data<float>()[0] == from_start + 1);
        CHECK(target.data<float>()[size - 1] == from_start + size);
      }
    }
  });
}

TEST_CASE("a large written argument still bypasses the caches only if it starts a line", "[prepare]") {
  constexpr std::int64_t rows = 2048, columns = 4096;
  const auto schedule_at = [](std::int64_t start) {
    const Tensor to = sn::slice(placeholder({rows * columns + 16}), 0, start, start + rows * columns);
    const Tensor from = sn::transpose(placeholder({columns, rows}));
    return only_kernel(adding_one().explain(sn::reshape(to, {rows, columns}), from, {.target = "avx2"}))
        .schedule;
  };
  CHECK(schedule_at(0).find("stream") != std::string::npos);
  CHECK(schedule_at(4).find("stream") == std::string::npos);
}

TEST_CASE("views of one placeholder overlap, and two placeholders do not", "[prepare]") {
  on_each_device([](const Place& place) {
    const auto function = adding_one();
    const auto shift = [](const Tensor& to, const Tensor& from) {
      return std::pair(sn::slice(to, 0, 1), sn::slice(from, 0, 0, -1));
    };
    const Tensor p = placeholder({4}, float32, place.device), x = floats({1, 2, 3, 4}, place);
    const auto [to, from] = shift(x, x);

    const auto [apart_to, apart_from] = shift(p, placeholder({4}, float32, place.device));
    function.prepare(apart_to, apart_from).get();
    CHECK(function.is_ready(to, shift(x, sn::empty({4}, float32, place.device)).second));
    CHECK_FALSE(function.is_ready(to, from));

    const auto [same_to, same_from] = shift(p, p);
    CHECK(cost_of([&] { function.prepare(same_to, same_from).get(); }).plans == 1);
    CHECK(function.is_ready(to, from));
    CHECK(cost_of([&] { function(to, from); }).plans == 0);
    CHECK(values_of(x) == Values{1, 2, 3, 4});
    function(from, to);
    CHECK(values_of(x) == Values{3, 4, 5, 4});
  });
}

TEST_CASE("prepare evaluates neither lazy arguments nor lazy captures", "[prepare]") {
  on_each_device([](const Place& place) {
    const Tensor weights = floats({1, 2}, place) * 10, x = floats({3, 4}, place) + 1, gain = Tensor(1.5) * 2;
    const auto function = sn::jit([&](const Tensor& a, const Tensor& b) { return a * b + weights; });
    const Cost preparing = cost_of([&] { function.prepare(x, gain).get(); });
    CHECK(preparing.launches == 0);
    CHECK(preparing.plans == 1);
    CHECK(function.is_ready(x, gain));
    CHECK(values_of(function(x, gain)) == Values{22, 35});
    CHECK(cost_of([&] { function(x, gain); }).plans == 0);
  });
}

TEST_CASE("a lazy capture that the body has written cannot be read there", "[prepare]") {
  const Tensor state = sn::zeros({1});
  const auto function = sn::jit([&] {
    sn::assign(state, 1);
    return Tensor(state.item<float>());
  });
  CHECK_ERROR(function.prepare(), TraceError, "cannot be read");
}

TEST_CASE("prepare traces at once, and a call and a second prepare share its work", "[prepare]") {
  on_each_device([](const Place& place) {
    int traces = 0;
    const auto twice = doubling(traces);
    const Tensor x = floats({1, 2}, place);
    Gate gate(place.options);
    const Cost all = cost_of([&] {
      const Future first = twice.prepare(x);
      CHECK(traces == 1);
      gate.wait_for_arrival();
      const Future second = twice.prepare(x);
      CHECK_FALSE(is_done(first));
      CHECK_FALSE(is_done(second));
      CHECK_FALSE(twice.is_ready(x));

      auto call = std::async(std::launch::async, [&, context = sn::Context::current()] {
        const sn::ContextScope scope(context);
        return twice(x).to_vector<float>();
      });
      gate.open();
      CHECK(call.get() == std::vector<float>{2, 4});
      first.get();
      second.get();
    });
    CHECK(all.plans == 1);
    CHECK(gate.arrivals() == 1);
    CHECK(traces == 1);
  });
}

TEST_CASE("a call takes over work that has not started", "[prepare]") {
  const Gate gate;
  const auto busy = occupy_all_threads();
  on_cpu([](const Place& place) {
    int traces = 0;
    const auto twice = doubling(traces);
    const Future future = twice.prepare(placeholder({2}));
    CHECK_FALSE(is_done(future));
    CHECK(values_of(twice(floats({1, 2}, place))) == Values{2, 4});
    CHECK(is_done(future));
    CHECK(traces == 1);
  });
}

TEST_CASE("is_ready neither traces nor adds to a cache", "[prepare]") {
  int traces = 0;
  const auto function = sn::jit([&](const Tensor& x, const Label& label) {
    ++traces;
    return x * label.text.size();
  });
  const std::int64_t entries = sn::stats().cached_plans;
  CHECK_FALSE(function.is_ready(placeholder({2}), {"ab"}));
  CHECK(sn::stats().cached_plans == entries);
  CHECK(traces == 0);

  on_cpu([&](const Place& /*place*/) {
    function.prepare(placeholder({2}), {"ab"}).get();
    CHECK(function.is_ready(placeholder({2}), {"ab"}));
    CHECK_FALSE(function.is_ready(placeholder({2}), {"abc"}));
    CHECK_FALSE(function.is_ready(placeholder({2}, int8), {"ab"}));
    sn::clear_caches();
    CHECK_FALSE(function.is_ready(placeholder({2}), {"ab"}));
  });
}

TEST_CASE("a tracing error is thrown, and a later one goes to the future until a call succeeds",
          "[prepare]") {
  on_cpu([](const Place& place) {
    const auto add = sn::jit([](const Tensor& a, const Tensor& b) { return a + b; });
    CHECK_ERROR(add.prepare(placeholder({2}), placeholder({3})), ShapeError, "2", "3");

    std::atomic<bool> fails = true;
    sn::Options options = place.options;
    options.schedule = [&](const sn::KernelReport& /*kernel*/) -> std::string {
      if (fails) throw sn::ValueError("not now");
      return "";
    };
    const sn::ContextScope scope((sn::Context(options)));
    const Tensor x = floats({1, 2}, place);
    CHECK_ERROR(add.prepare(x, x).get(), ValueError, "not now");
    CHECK_FALSE(add.is_ready(x, x));
    CHECK_ERROR(add(x, x), ValueError, "not now");
    fails = false;
    CHECK_ERROR(add.prepare(x, x).get(), ValueError, "not now");
    CHECK(values_of(add(x, x)) == Values{2, 4});
    CHECK_NOTHROW(add.prepare(x, x).get());
  });
}

TEST_CASE("the function, its captures and the context can go while work is pending", "[prepare]") {
  Gate gate;
  Future started, waiting;
  const auto values = std::make_shared<float>(1.0F);
  {
    const auto function = sn::jit(
        [weight = sn::borrow(values.get(), {1}, {.owner = values})](const Tensor& x) { return x * weight; });
    started = function.prepare(placeholder({5}));
    gate.wait_for_arrival();
  }
  CHECK(values.use_count() == 1);

  const auto busy = occupy_all_threads();
  const auto allocator = std::make_shared<CountingAllocator>();
  int traces = 0;
  const auto kept = doubling(traces);
  {
    const sn::ContextScope scope(sn::Context({.allocator = allocator}));
    waiting = kept.prepare(placeholder({6}));
    const Future dropped = doubling(traces).prepare(placeholder({7}));
    CHECK(is_done(dropped));
  }
  CHECK(allocator.use_count() == 1);
  CHECK_FALSE(is_done(started));
  gate.open();
  started.wait();
  waiting.wait();
  CHECK(allocator->allocations == 0);
}

TEST_CASE("preparing leaves the host's executor alone, and tuning to the first call", "[prepare]") {
  struct Counting : sn::Executor {
    int concurrency() const override { return 4; }
    void parallel_for(std::int64_t count,
                      const std::function<void(std::int64_t, std::int64_t)>& work) override {
      ++loops;
      work(0, count);
    }
    std::atomic<int> loops = 0;
  };
  on_each_fast_device([](const Place& place) {
    const auto executor = std::make_shared<Counting>();
    std::atomic<int> trials = 0;
    sn::Options options = place.options;
    options.executor = executor;
    options.autotune = true;
    options.trial_log = [&](const std::string& /*line*/) { ++trials; };
    const sn::ContextScope scope((sn::Context(options)));
    const auto totals =
        sn::jit([](const Tensor& x) { return std::pair(sn::sum(x, 0), sn::max(sn::flip(x, 0) * x)); });
    const Tensor x = sn::ones({300, 500}, float32, place.device);
    totals.prepare(x).get();
    CHECK(executor->loops == 0);
    CHECK(trials == 0);
    CHECK(values_of(totals(x).first) == Values(500, 300));
    CHECK(trials > 0);
  });
}

TEST_CASE("a schedule callback may wait for work that it prepares", "[prepare]") {
  on_cpu([](const Place& place) {
    int traces = 0;
    const auto twice = doubling(traces);
    sn::Options options = place.options;
    options.schedule = [&](const sn::KernelReport& /*kernel*/) {
      twice.prepare(placeholder({3})).get();
      sn::finish_preparing();
      return std::string();
    };
    const sn::ContextScope scope((sn::Context(options)));
    twice.prepare(placeholder({2})).get();
    CHECK(traces == 2);
  });
}

TEST_CASE("inside a trace there is nothing to prepare", "[prepare]") {
  int traces = 0;
  const auto twice = doubling(traces);
  const auto outer = sn::jit([&](const Tensor& x) {
    CHECK(is_done(twice.prepare(x)));
    CHECK(twice.is_ready(x));
    return x;
  });
  CHECK(is_done(outer.prepare(placeholder({2}))));
  CHECK(outer.is_ready(placeholder({2})));
  CHECK(traces == 0);
}

TEST_CASE("threads that prepare and call at once make each plan once", "[prepare]") {
  on_cpu([](const Place& /*place*/) {
    constexpr int sizes = 12;
    const auto total = sn::jit([](const Tensor& x) { return sn::sum(x); });
    const std::vector<float> ones(sizes, 1);
    std::atomic<int> wrong = 0;
    const auto work = [&, context = sn::Context::current()](int turn) {
      const sn::ContextScope scope(context);
      for (int size = 1; size <= sizes; ++size) {
        const Future future = total.prepare(placeholder({size}));
        if ((size + turn) % 3 == 0) future.get();
        if ((size + turn) % 2 == 0 && total(sn::borrow(ones.data(), {size})).item<int>() != size) ++wrong;
      }
    };
    const Cost all = cost_of([&] {
      std::vector<std::jthread> threads(4);
      for (int turn = 0; turn < 4; ++turn) threads[turn] = std::jthread(work, turn);
    });
    sn::finish_preparing();
    CHECK(wrong == 0);
    CHECK(all.plans == sizes);
  });
}

}  // namespace
}  // namespace test
