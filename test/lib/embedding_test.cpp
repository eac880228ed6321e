// The host's allocator and executor on the CPU, and whose fault is whose.
#include "test/support/allocations.hpp"
#include "test/support/check.hpp"
#include "test/support/host_allocator.hpp"

#include <future>
#include <thread>

namespace test {
namespace {

using sn::Tensor;
using RangeWork = std::function<void(std::int64_t, std::int64_t)>;

sn::Context with(const Place& place, std::shared_ptr<sn::Allocator> allocator) {
  sn::Options options = place.options;
  options.allocator = std::move(allocator);
  return sn::Context(options);
}

sn::Context with(const Place& place, std::shared_ptr<sn::Executor> executor, int threads = 0) {
  sn::Options options = place.options;
  options.executor = std::move(executor);
  options.threads = threads;
  return sn::Context(options);
}

// Starts threads for each loop.
struct Threads : sn::Executor {
  int concurrency() const override { return count; }
  void parallel_for(std::int64_t tasks, const RangeWork& work) override {
    ++loops;
    most_tasks = std::max(most_tasks, tasks);
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; ++i)
      threads.emplace_back(std::cref(work), tasks * i / count, tasks * (i + 1) / count);
  }

  int count = 3;
  int loops = 0;
  std::int64_t most_tasks = 0;
};

// Long enough to be shared among threads.
Tensor long_row() { return sn::arange(1 << 19, sn::DType::float32); }

TEST_CASE("results and temporaries come from the host's allocator, and all go back", "[embedding]") {
  on_cpu([](const Place& place) {
    auto allocator = std::make_shared<CountingAllocator>();
    const Tensor x = floats({1, 2, 3, 6}, place);
    Tensor y;
    {
      sn::Options options = with(place, allocator).options();
      options.fuse = false;
      const sn::ContextScope scope{sn::Context(options)};
      y = x - sn::mean(x);
      sn::eval(y, sn::empty({0}));
    }
    CHECK(allocator->allocations == 2);
    CHECK(allocator->bytes_lent == 16);
    CHECK(values_of(y) == Values{-2, -1, 0, 3});

    SECTION("when the tensor dies") {
      y = {};
      CHECK(allocator->bytes_lent == 0);
    }
    SECTION("and the tensor keeps the allocator") {
      const std::weak_ptr<CountingAllocator> watched = std::exchange(allocator, nullptr);
      CHECK_FALSE(watched.expired());
      y = {};
      CHECK(watched.expired());
    }
  });
}

TEST_CASE("an allocator may refuse, decline a device, or be wrong", "[embedding]") {
  struct Scripted : CountingAllocator {
    void* obtain(std::int64_t, sn::Device, CUstream_st*) override { return give(); }
    void release(void*, CUstream_st*) override {}
    bool serves(sn::Device) const override { return static_cast<bool>(give); }
    std::function<void*()> give;
  };
  on_cpu([](const Place& place) {
    const auto allocator = std::make_shared<Scripted>();
    const Tensor y = floats({1, 2}, place) + 1;
    const auto evaluate_with = [&](std::function<void*()> give) {
      allocator->give = std::move(give);
      const sn::ContextScope scope(with(place, allocator));
      sn::eval(y);
    };
    alignas(64) static char room[128];
    CHECK_ERROR(evaluate_with([] { return nullptr; }), MemoryError, "8 bytes", "cpu");
    CHECK_ERROR(evaluate_with([]() -> void* { throw std::bad_alloc(); }), MemoryError, "8 bytes");
    CHECK_THROWS_AS(evaluate_with([]() -> void* { throw std::length_error("quota"); }), std::length_error);
    CHECK_ERROR(evaluate_with([] { return room + 16; }), ValueError, "Allocator", "aligned to 64");
    evaluate_with({});
    CHECK(allocator->bytes_lent == 0);
    CHECK(values_of(y) == Values{2, 3});
  });
}

TEST_CASE("the host's executor runs the kernels, within the thread limit, to the same bits", "[embedding]") {
  on_cpu([](const Place& place) {
    const auto total = [] { return sn::sum(sn::sqrt(long_row())).item<float>(); };
    const float expected = total();
    const auto run_with = [&](int concurrency, int limit) {
      const auto threads = std::make_shared<Threads>();
      threads->count = concurrency;
      const sn::ContextScope scope(with(place, threads, limit));
      CHECK(total() == expected);
      return threads;
    };
    CHECK(run_with(3, 0)->most_tasks > 2);
    CHECK(run_with(3, 2)->most_tasks == 2);
    CHECK(run_with(3, 1)->loops == 0);
    CHECK(run_with(1, 0)->loops == 0);
  });
}

TEST_CASE("compiles run on the executor, and plans follow its concurrency", "[embedding]") {
  on_cpu([](const Place& place) {
    const auto threads = std::make_shared<Threads>();
    const sn::ContextScope scope(with(place, threads));
    const auto two_kernels =
        sn::jit([](const Tensor& a, const Tensor& b) { return std::pair(a * a, sn::sum(b)); });
    const Tensor a = floats({1, 2}, place), b = floats({1, 2, 3}, place);
    sn::clear_caches();
    CHECK(cost_of([&] { two_kernels(a, b); }).compiles == 2);
    CHECK(threads->loops == 1);
    CHECK(cost_of([&] { two_kernels(a, b); }).plans == 0);
    threads->count = 5;
    CHECK(cost_of([&] { two_kernels(a, b); }).plans == 1);
  });
}

TEST_CASE("an executor that strays or stops short is an error", "[embedding]") {
  struct Skewed : sn::Executor {
    int concurrency() const override { return 2; }
    void parallel_for(std::int64_t count, const RangeWork& work) override { work(0, count + skew); }
    int skew = 0;
  };
  on_cpu([](const Place& place) {
    const auto executor = std::make_shared<Skewed>();
    const sn::ContextScope scope(with(place, executor));
    const Tensor y = sn::sqrt(long_row());
    executor->skew = 1;
    CHECK_ERROR(sn::eval(y), ValueError, "Executor", "lie within");
    executor->skew = -1;
    CHECK_ERROR(sn::eval(y), ValueError, "Executor", "cover");
    executor->skew = 0;
    CHECK(y.to_vector<float>()[512 * 512] == 512);

    const auto halve = sn::jit([](const Tensor& t) { assign(t, t / 2); });
    halve(y);
    const std::int64_t before = allocations();
    halve(y);
    if (place.name != "interpreter") CHECK(allocations() == before);
  });
}

TEST_CASE("a fault on the executor's threads is thrown to the caller", "[embedding]") {
  on_cpu([](const Place& place) {
    const sn::ContextScope scope(with(place, std::make_shared<Threads>()));
    const Tensor i = sn::arange(1 << 19);
    CHECK_ERROR(sn::eval(sn::floor_divide(i, i % 100'000 - 99'999)), ValueError, ": 99999 was divided");
  });
}

TEST_CASE("a new context shares the plans, and a request's fault is its own", "[embedding]") {
  on_each_device([](const Place& place) {
    const Tensor table = sn::arange(100, 116, 1, {}, place.device);
    const auto look_up = sn::jit([&](const Tensor& index) { return sn::take(table, index); });
    // Odd requests are out of range.
    const auto serve = [&](int request) -> std::string {
      const sn::ContextScope scope{sn::Context(place.options)};
      try {
        return std::to_string(
            look_up(sn::tensor({request + request % 2 * 1000}).to(place.device)).item<int>());
      } catch (const sn::IndexError& error) {
        return error.what();
      }
    };
    serve(0);
    std::vector<std::future<std::string>> answers;
    const Cost cost = cost_of([&] {
      for (int request = 0; request < 16; ++request)
        answers.push_back(std::async(std::launch::async, serve, request));
      for (const auto& answer : answers) answer.wait();
    });
    CHECK(cost.plans == 0);
    for (int request = 0; request < 16; ++request) {
      const std::string refusal =
          "take: index " + std::to_string(1000 + request) + " is out of range for an axis of size 16";
      CHECK(answers[request].get() == (request % 2 == 0 ? std::to_string(100 + request) : refusal));
    }
  });
}

}  // namespace
}  // namespace test
