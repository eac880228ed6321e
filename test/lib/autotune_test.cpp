// Tuning never shows in results. Nothing here depends on which schedule wins.
#include "test/support/allocations.hpp"
#include "test/support/check.hpp"
#include "test/support/host_allocator.hpp"

#include <future>

namespace test {
namespace {

using sn::Tensor;
using Lines = std::vector<std::string>;

std::int64_t count_with(const Lines& lines, std::string_view part) {
  return std::ranges::count_if(lines, [&](const std::string& line) { return line.find(part) != line.npos; });
}

// Tuned plans are shared between contexts, so each body starts with none.
void tuning(const std::function<void(const Place&, Lines&)>& body) {
  on_each_device([&](Place place) {
    Lines lines;
    place.options.autotune = true;
    place.options.trial_log = [&](const std::string& line) { lines.push_back(line); };
    sn::clear_caches();
    on(place, [&](const Place&) { body(place, lines); });
  });
}

TEST_CASE("tuned plans give the answer", "[autotune]") {
  Random random;
  const Expr x = random.integers(float32, {40, 70}, -3, 3), memory = writable(x);
  const Expr indices = random.indices({40}, 40), order = writable(random.integers(int64, {40}, 0, 19));
  const auto all = [](const Expr& whole) { return whole; };
  tuning([&](const Place& place, Lines& lines) {
    check_on(place, {reduce("sum", softmax(x, {1}), {0})}, Mode::lazy);
    check_on(place, {index_put(index_add(x, indices, x), {indices}, x + 1)}, Mode::jit);
    check_on(place, {assign(memory, all, scan("cumsum", memory, 1))}, Mode::lazy);
    check_on(place, {take(x, assign(order, all, order * 2), 0)}, Mode::jit);
    CHECK(count_with(lines, R"("chosen":true)") >= 6);
    CHECK(count_with(lines, R"("error")") == 0);
  });
}

TEST_CASE("a plan is tuned once for each layout, and trials are not launches", "[autotune]") {
  tuning([](const Place& place, Lines& lines) {
    const auto step = sn::jit([](const Tensor& x) { sn::assign(x, x + 1); });
    const Tensor x = floats(std::vector<float>(600, 0), place);
    CHECK(cost_of([&] { step(x); }).launches == 1);
    CHECK(lines.size() > 2);
    CHECK(count_with(lines, R"("default":true)") == 1);
    CHECK(count_with(lines, R"("chosen":true)") == 1);
    CHECK(count_with(lines, R"("operators":["add","assign"],"schedule":"parallel a=600)") ==
          std::ssize(lines));
    CHECK(count_with(lines, R"("microseconds":)") == std::ssize(lines));
    CHECK(count_with(lines, "\n") == 0);
    CHECK(sn::stats().cached_kernels <= 2);

    lines.clear();
    CHECK(cost_of([&] { step(x); }).compiles == 0);
    CHECK(lines.empty());
    CHECK(values_of(x) == Values(600, 2));
    if (!place.is_gpu() && place.options.cpu_isa != sn::CpuIsa::interpreter) {
      const std::int64_t before = allocations();
      step(x);
      const std::int64_t made = allocations() - before;
      CHECK(made == 0);
    }
    step(sn::slice(x, 0, 1));
    CHECK(count_with(lines, "a=599") > 2);
  });
}

TEST_CASE("a fault is reported once, by the run itself", "[autotune]") {
  tuning([](const Place& place, Lines& lines) {
    const Tensor x = floats({1, 2, 3}, place), indices = astype(floats({0, 7, 1}, place), int64);
    CHECK_ERROR(values_of(sn::take(x, indices)), IndexError, "7");
    CHECK_NOTHROW(sn::synchronize());
    CHECK(count_with(lines, R"("error")") == 0);
    CHECK(count_with(lines, R"("chosen":true)") == 1);
  });
}

TEST_CASE("a kernel with a manual schedule is not tuned", "[autotune]") {
  tuning([](Place place, Lines& lines) {
    place.options.schedule = [](const sn::KernelReport& kernel) {
      return kernel.operators.front() == "sum" ? "reduce: unroll 2" : "";
    };
    on(place, [&](const Place&) {
      const Tensor total = sn::sum(floats({1, 2, 3}, place)), doubled = floats({1, 2, 3, 4, 5}, place) * 2;
      sn::eval(total, doubled);
      CHECK(total.item<float>() == 6);
    });
    CHECK(!lines.empty());
    CHECK(count_with(lines, "sum") == 0);
  });
}

TEST_CASE("a plan runs untuned if its trials have no room", "[autotune]") {
  struct Full : CountingAllocator {
    void* obtain(std::int64_t, sn::Device, CUstream_st*) override { return nullptr; }
  };
  tuning([](Place place, Lines& lines) {
    const Tensor x = floats({1, 2, 3}, place);
    std::string warnings;
    place.options.allocator = std::make_shared<Full>();
    sn::set_log_sink([&](sn::LogLevel, std::string_view text) { warnings += text; }, sn::LogLevel::warning);
    on(place, [&](const Place&) { CHECK_NOTHROW(sn::assign(x, x + 1)); });
    sn::set_log_sink({});
    CHECK(warnings.find("untuned") != std::string::npos);
    CHECK(lines.empty());
    CHECK(values_of(x) == Values{2, 3, 4});
  });
}

TEST_CASE("threads that tune one plan together each get their own answer", "[autotune]") {
  on_cpu([](Place place) {
    // They write alternate elements of one array, so putting back a backup would undo another's work.
    constexpr int threads = 3, length = 200, steps = 5;
    std::vector<double> memory(std::size_t{threads} * length);
    std::atomic<int> winners = 0;
    place.options.autotune = true;
    place.options.trial_log = [&](const std::string& line) {
      winners += count_with({line}, R"("chosen":true)");
    };
    const sn::Context context(place.options);
    const auto step = sn::jit([](const Tensor& x) { sn::assign(x, x + 1); });
    std::vector<std::future<void>> work;
    for (int k = 0; k < threads; ++k) {
      work.push_back(std::async(std::launch::async, [&, k] {
        const sn::ContextScope scope(context);
        for (int turn = 0; turn < steps; ++turn) step(sn::borrow(&memory[k], {length}, {threads}));
      }));
    }
    for (auto& each : work) each.get();
    CHECK(memory == std::vector<double>(memory.size(), steps));
    // There is a plan for each alignment.
    CHECK((winners >= 1 && winners <= threads));
  });
}

TEST_CASE("a trial log may throw, and may call the function that is being tuned", "[autotune]") {
  on_each_device([](Place place) {
    const auto doubled = sn::jit([](const Tensor& x) { return x * 2; });
    const Tensor x = floats({1, 2, 3}, place);
    place.options.autotune = true;
    place.options.trial_log = [&](const std::string&) {
      CHECK(values_of(doubled(x)) == Values{2, 4, 6});
      throw std::out_of_range("the host's");
    };
    on(place, [&](const Place&) {
      CHECK_THROWS_AS(doubled(x), std::out_of_range);
      CHECK(values_of(doubled(x)) == Values{2, 4, 6});
    });
  });
}

}  // namespace
}  // namespace test
