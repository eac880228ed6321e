// Tensors and graphs far larger than usual.
#include "test/support/check.hpp"

#include <pthread.h>

#include <future>

namespace test {
namespace {

using sn::Tensor;

constexpr std::int64_t past_32_bits = (std::int64_t{1} << 32) + 4096;

// Runs `work` under the caller's context, on a thread with a stack of 512 KiB.
void on_small_stack(const std::function<void()>& work) {
  using Task = std::packaged_task<void()>;
  Task task([&work, context = sn::Context::current()] {
    const sn::ContextScope scope(context);
    work();
  });
  const auto run = [](void* argument) -> void* {
    (*static_cast<Task*>(argument))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, run, &task) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  task.get_future().get();
}

// Checks the values of `step` repeated a hundred times, and that its plan grows no faster than the graph.
void check_hundredfold(const Expr& start, Expr (*step)(const Expr&), std::size_t most_kernels) {
  Expr x = start;
  for (int i = 0; i < 100; ++i) x = step(x);
  on_each_device([&](const Place& place) {
    check_on(place, {x}, Mode::lazy);
    if (place.options.cpu_isa == sn::CpuIsa::interpreter) return;
    const auto plan_of = [&](const Expr& y) {
      return sn::explain(build({y}, place.device), {.source = true});
    };
    const auto source_size = [](const sn::Explanation& plan) {
      std::size_t size = 0;
      for (const sn::KernelReport& kernel : plan.kernels) size += kernel.source.size();
      return size;
    };
    const sn::Explanation plan = plan_of(x);
    CHECK(plan.kernels.size() <= most_kernels);
    CHECK(source_size(plan) <= 100 * 10 * source_size(plan_of(step(start))));
  });
}

TEST_CASE("indices past 2^32 with no memory behind them", "[scale][huge]") {
  const auto results = [](sn::Device device) {
    const Tensor i = sn::arange(past_32_bits, {}, device);
    const Tensor row = sn::tensor(std::vector<std::int8_t>(4096, 1)).to(device);
    return Tensors{sn::sum(i >> 31), sn::argmax(sn::minimum(i, past_32_bits - 7)),
                   sn::sum(sn::broadcast_to(row, {past_32_bits / 4096, 4096})), sn::slice(i * 2, 0, -1)};
  };
  on_each_fast_device([&](const Place& place) {
    const Tensors r = results(place.device);
    CHECK(r[0].item<std::int64_t>() == (std::int64_t{1} << 31) + 2 * 4096);
    CHECK(r[1].item<std::int64_t>() == past_32_bits - 7);
    CHECK(r[2].item<std::int64_t>() == past_32_bits);
    CHECK((r[3] + 0).item<std::int64_t>() == 2 * past_32_bits - 2);
  });
  compile_for_absent_gpu(results(sn::Device::cpu()));
}

TEST_CASE("a real tensor of more than 2^32 elements", "[scale][huge]") {
  on_each_fast_device([](const Place& place) {
    // 0 in the first 2^31 elements, 1 in the next, and 2 in the last 4096.
    const Tensor x = sn::astype(sn::arange(past_32_bits, {}, place.device) >> 31, int8);
    sn::eval(x);
    CHECK(values_of(sn::slice(x, 0, -4097, -4095)) == Values{1, 2});
    CHECK(values_of(sn::slice(x, 0, {}, {}, std::int64_t{1} << 31) + 1) == Values{1, 2, 3});

    sn::assign(x, x + 1);
    sn::assign(sn::slice(x, 0, -5, -4), 9);
    CHECK(sn::argmax(x).item<std::int64_t>() == past_32_bits - 5);
    const Tensor rows = sn::reshape(x, {-1, 4096});
    CHECK(values_of(sn::max(rows, 1)).back() == 9);
    CHECK(values_of(sn::sum(rows, 0)).back() == 3 * (1 << 19) + 3);
  });
  sn::clear_caches();
}

TEST_CASE("gathers, scatters and scans at positions past 2^32", "[scale][huge]") {
  on_each_fast_device([](const Place& place) {
    const Tensor x = sn::empty({past_32_bits}, int8, place.device);
    const Tensor rows = sn::reshape(x, {-1, 4096});
    sn::assign(sn::slice(rows, 0, 0, 1), 1);
    sn::assign(sn::slice(rows, 0, -1), 2);
    // These fit in 32 bits, and the addresses that they lead to do not.
    const Tensor ends = sn::tensor({0, -1, 1 << 20}).to(place.device);
    CHECK(values_of(sn::sum(sn::take(rows, ends, 0), 1)) == Values{4096, 8192, 8192});
    CHECK(values_of(sn::take(x, sn::slice(ends, 0, 0, 2))) == Values{1, 2});

    const Tensor far = sn::tensor<std::int64_t>({past_32_bits - 4090}).to(place.device);
    sn::jit([](const Tensor& t, const Tensor& i) { sn::assign(t, sn::index_put(t, {i}, 9)); })(x, far);
    CHECK(values_of(sn::take(x, sn::concat({far, far % 4096}))) == Values{9, 1});
    CHECK(values_of(sn::take(sn::cumsum(sn::take(rows, ends, 0), 1), -1, 1)) == Values{4096, 8199, 8199});
  });
  sn::clear_caches();
}

// These take minutes on a CPU, so only scripts/test-long runs them.

TEST_CASE("gathers, scatters and scans of more than 2^32 elements", "[.beyond]") {
  on_each_fast_device([](const Place& place) {
    const auto counting = [&] { return sn::arange(past_32_bits, {}, place.device); };
    const auto ends = [](const Tensor& x) {
      sn::eval(x);
      return values_of(sn::concat({sn::slice(x, 0, 0, 2), sn::slice(x, 0, -2)}));
    };
    const Tensor x = sn::astype(counting() % 101, int8);
    const auto at = [](std::int64_t position) -> Real { return position % 101; };
    const std::int64_t last = past_32_bits - 1;
    CHECK(ends(x) == Values{0, 1, at(last - 1), at(last)});
    CHECK(ends(sn::take(x, last - (counting() ^ 1))) == Values{at(last - 1), at(last), 0, 1});

    const Tensor counts = sn::index_add(sn::zeros({101}, int64, place.device), x, 1);
    CHECK(counts.to_vector<std::int64_t>().front() == past_32_bits / 101 + 1);
    CHECK(sn::sum(counts).item<std::int64_t>() == past_32_bits);

    sn::assign(sn::slice(x, 0, -2, -1), 120);
    CHECK(ends(sn::cummax(x, 0)) == Values{0, 1, 120, 120});
  });
  sn::clear_caches();
}

TEST_CASE("products with a factor or a result of more than 2^32 elements", "[.beyond]") {
  on_each_fast_device([](const Place& place) {
    // Each row of the factor is its number modulo 7.
    const auto factor = [&](std::int64_t rows, std::int64_t depth, DType dtype) {
      const Tensor numbers = sn::reshape(sn::arange(rows, {}, place.device) % 7, {rows, 1});
      const Tensor x = sn::astype(numbers + sn::zeros({depth}, int64, place.device), dtype);
      sn::eval(x);
      return x;
    };
    const auto corner = [](const Tensor& x) {
      sn::eval(x);
      return values_of(sn::slice(sn::slice(x, 0, -1), 1, -1)).front();
    };
    for (const DType dtype : place.is_gpu() ? std::vector{bfloat16, float32} : std::vector{bfloat16}) {
      constexpr std::int64_t side = (1 << 16) + 8, height = (1 << 22) + 1;
      const Tensor square = factor(side, 16, dtype);
      CHECK(corner(sn::matmul(square, sn::transpose(square), {.dtype = bfloat16})) ==
            16 * ((side - 1) % 7) * ((side - 1) % 7));
      const Tensor tall = factor(height, 1024, dtype);
      CHECK(corner(sn::matmul(tall, sn::transpose(factor(16, 1024, dtype)))) == 1024 * ((height - 1) % 7));
      const Tensor batch = sn::reshape(sn::slice(tall, 0, -100'000), {100'000, 32, 32});
      CHECK(corner(sn::sum(sn::matmul(batch, batch, {.dtype = float32}), 1)) ==
            32 * 32 * ((height - 1) % 7) * ((height - 1) % 7));
      sn::clear_caches();
    }
  });
}

TEST_CASE("a chain of a million steps needs little stack and few kernels", "[scale][deep]") {
  on_each_fast_device([](const Place& place) {
    const Tensor start = floats({0, 1, 2}, place);
    const auto chain = [&] {
      Tensor x = start;
      for (int step = 0; step < 1'000'000; ++step) x = x + 1;
      return x;
    };
    Values values;
    const Cost cost = cost_of([&] {
      on_small_stack([&] {
        // This one is destroyed unevaluated.
        chain();
        values = values_of(chain());
      });
    });
    CHECK(values == Values{1'000'000, 1'000'001, 1'000'002});
    CHECK(cost.compiles <= 8);
  });
}

TEST_CASE("a long chain through views and reductions", "[scale][deep]") {
  on_each_fast_device([](const Place& place) {
    Values values;
    const Cost cost = cost_of([&] {
      on_small_stack([&] {
        Tensor x = floats({0, 1, 2}, place);
        for (int step = 0; step < 10'001; ++step) x = sn::flip(x - sn::min(x));
        values = values_of(x);
      });
    });
    CHECK(values == Values{2, 1, 0});
    CHECK(cost.compiles <= 32);
  });
}

TEST_CASE("a hundred reshapes of transposes, whose divisions nest", "[scale][deep]") {
  on_cpu([](const Place&) {
    sn::Tensor x = sn::arange(210) + 0;
    sn::eval(x);
    std::int64_t source = 1;
    for (int step = 0; step < 100; ++step) {
      x = sn::reshape(sn::transpose(sn::reshape(x, {6, 35})), {210});
      source = source % 6 * 35 + source / 6;
    }
    CHECK(x.to_vector<std::int64_t>()[1] == source);
  });
}

TEST_CASE("thousands of inputs", "[scale][wide]") {
  on_each_fast_device([](const Place& place) {
    constexpr int count = 3000;
    Tensors inputs;
    Values joined;
    Tensor total = 0;
    for (int i = 0; i < count; ++i) {
      inputs.push_back(floats({static_cast<float>(i), 1}, place));
      joined.insert(joined.end(), {static_cast<Real>(2 * i), 2});
      total = total + inputs.back();
    }
    CHECK(values_of(total) == Values{count * (count - 1) / 2.0, count});
    CHECK((values_of(sn::concat(inputs) * 2) == joined));
    const auto stacked_max = sn::jit([](const Tensors& pieces) { return sn::max(sn::stack(pieces), 0); });
    CHECK(values_of(stacked_max(inputs)) == Values{count - 1, 1});
  });
}

TEST_CASE("thousands of outputs", "[scale][wide]") {
  on_each_fast_device([](const Place& place) {
    const Tensor x = floats({1, 2}, place);
    Tensors outputs;
    for (int i = 0; i < 3000; ++i) outputs.push_back(x * (i + 2));
    CHECK(cost_of([&] { sn::eval(outputs); }).launches <= 300);
    int wrong = 0;
    for (int i = 0; i < 3000; ++i) wrong += values_of(outputs[i]) != Values{i + 2.0, 2 * i + 4.0};
    CHECK(wrong == 0);
  });
}

TEST_CASE("a hundred stacked stencils", "[scale][wide]") {
  const auto shrinking = [](const Expr& u) {
    return (slice(u, 0, 0, -2) + slice(u, 0, 1, -1) - slice(u, 0, 2)) * 0.5;
  };
  check_hundredfold(Random().reals(float32, {700}), shrinking, 100);

  const auto padded = [](const Expr& inner) {
    const Expr u = pad(inner, {{1, 1}, {1, 1}});
    const auto shifted = [&](int down, int right) {
      return slice(slice(u, 0, down, down + inner.shape()[0]), 1, right, right + inner.shape()[1]);
    };
    return (shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2)) * 0.25;
  };
  check_hundredfold(Random().reals(float32, {20, 24}), padded, 100);
}

TEST_CASE("a hundred shared diamonds", "[scale][wide]") {
  const Expr start = Random().reals(float32, {12, 12});
  check_hundredfold(start, [](const Expr& x) { return abs(x) * 0.75 - x * 0.5; }, 10);
  check_hundredfold(start, [](const Expr& x) { return transpose(x) * 0.75 - flip(x, 0) * 0.5; }, 100);
}

}  // namespace
}  // namespace test
