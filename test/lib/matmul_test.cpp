// Matrix products, and the pointwise work that joins them.
#include "test/support/plans.hpp"
#include "test/support/products.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace test {
namespace {

using sn::Tensor;

TEST_CASE("random products with random pointwise work match float64", "[matmul]") {
  on_each_place([](const Place& place) {
    for_each_seed(1, 60, [&](std::uint64_t seed) {
      Random random(seed);
      const DType dtype = random.pick(std::array{float32, float32, float64, float16, bfloat16});
      check_with_random_epilogue(random, place, random_operands(random, place, dtype, 70));
    });
  });
}

TEST_CASE("any panels give the exact product", "[matmul]") {
  on_each_place([](const Place& place) {
    if (place.is_gpu()) return;
    for_each_seed(1, 30, [&](std::uint64_t seed) {
      Random random(seed);
      const auto pick = [&](const Ints& options) { return random.pick(options); };
      const std::int64_t m = random.between(2, 50), n = random.between(2, 90), k = random.between(4, 150);
      const DType dtype = random.pick(std::array{float32, float32, float64, bfloat16, int32});
      const auto matrices = [&](std::int64_t rows, std::int64_t columns) {
        const Layout layout = random.pick(std::array{Layout::dense, Layout::strided, Layout::flipped});
        return random.one_in(2) ? on(place, random.integers(dtype, {2, rows, columns}, -3, 3, layout))
                                : sn::matrix_transpose(
                                      on(place, random.integers(dtype, {2, columns, rows}, -3, 3, layout)));
      };
      const Tensor a = matrices(m, k), b = matrices(k, n);

      // The sides may swap.
      const bool swaps = random.one_in(4);
      std::string text = fmt::format("parallel a: serial {};", pick({1, 2}));
      text += fmt::format("parallel {}: serial {}", swaps ? 'c' : 'b', pick({1, 5, 12, 64}));
      text += fmt::format(" panel {}{};", pick({1, 3, 4, 6, 12}), random.one_in(2) ? " any extent" : "");
      text += fmt::format("parallel {}: serial {}", swaps ? 'b' : 'c', pick({1, 2, 3, 40}));
      text += fmt::format(" lanes {}", pick({1, 2, 4, 8, 16, 32}));
      text += fmt::format(" panel {};", pick({1, 2, 6, 8, 16, 24, 32}));
      text += fmt::format("reduce d: grid {}", pick({1, 1, 1, 2}));
      text += fmt::format(" panel {};", pick({1, 7, 16, 32, 50, 256}));
      text += random.pick(std::array{"", "tail peeled", "tail peeled; streaming"});
      INFO(text);
      sn::Options options = place.options;
      options.schedule = [&](const sn::KernelReport& kernel) {
        return kernel.operators[0] == "matmul" ? text : "";
      };
      const sn::ContextScope scope{sn::Context(options)};
      check_exact(a, b, {.dtype = dtype == bfloat16 ? float32 : dtype});
    });
  });
}

TEST_CASE("products of several tiles, blocks and chunks lose no term", "[matmul]") {
  const auto [m, n, k] = GENERATE(table<std::int64_t, std::int64_t, std::int64_t>(
      {{1100, 600, 9}, {130, 530, 390}, {13, 17, 9001}, {3, 3, 5000}, {7, 1030, 300}}));
  on_each_fast_device([&, m = m, n = n, k = k](const Place& place) {
    Random random;
    for (int layouts = 0; layouts < 2; ++layouts) {
      const Tensor a = random_matrices(random, place, float32, {m, k}, true);
      check_exact(a, random_matrices(random, place, float32, {k, n}, true));
    }
  });
}

TEST_CASE("integers are multiplied in their own dtype, and wrap", "[matmul]") {
  on_each_place([](const Place& place) {
    Random random;
    for (const DType dtype : {int32, int64, int16}) {
      const Tensor a = random_matrices(random, place, dtype, {20, 30}, true);
      check_exact(a, random_matrices(random, place, dtype, {30, 25}, true));
    }
    const Tensor hundreds = on(place, input(int8, {20, 20}, {100}));
    CHECK(values_of(sn::matmul(hundreds, hundreds)) == Values(400, static_cast<std::int8_t>(20 * 100 * 100)));
  });
}

TEST_CASE("vectors, batches and empty operands have NumPy's shapes", "[matmul]") {
  const auto [left, right, wanted] = GENERATE(table<Ints, Ints, Ints>({
      {{3}, {3}, {}},
      {{3}, {3, 4}, {4}},
      {{2, 3}, {3}, {2}},
      {{3}, {5, 3, 4}, {5, 4}},
      {{5, 2, 3}, {3}, {5, 2}},
      {{1, 1}, {1, 1}, {1, 1}},
      {{6, 1, 2, 3}, {5, 3, 4}, {6, 5, 2, 4}},
      {{0, 3}, {3, 4}, {0, 4}},
      {{2, 3}, {3, 0}, {2, 0}},
      {{2, 0}, {0, 4}, {2, 4}},
      {{0}, {0}, {}},
      {{0, 2, 3}, {1, 3, 4}, {0, 2, 4}},
      {Ints(16, 1), Ints(16, 1), Ints(16, 1)},
  }));
  on_each_device([&, left = left, right = right, wanted = wanted](const Place& place) {
    const Tensor product =
        sn::matmul(on(place, input(float32, left, {2})), on(place, input(float32, right, {3})));
    CHECK(product.shape() == sn::Shape(wanted));
    CHECK(product.device() == place.device);
    CHECK(values_of(product) == Values(product.size(), 6 * left.back()));
  });
}

TEST_CASE("narrow floats are summed in float32, and rounded once", "[matmul]") {
  on_each_place([](const Place& place) {
    for (const DType dtype : {float16, bfloat16}) {
      const Tensor a = on(place, input(dtype, {8, 4099}, {1})), b = on(place, input(dtype, {4099, 8}, {1}));
      CHECK(values_of(sn::matmul(a, b, {.dtype = float32})) == Values(64, 4099));
      CHECK(values_of(sn::matmul(a, b)) == Values(64, dtype == float16 ? 4100 : 4096));
    }
  });
}

TEST_CASE("a narrow operand is rounded before it is multiplied, even if it is never stored", "[matmul]") {
  on_each_place([](const Place& place) {
    Random random;
    const Tensor x = on(place, random.reals(bfloat16, {20, 30})),
                 w = on(place, random.reals(bfloat16, {30, 20}));
    const Tensor stored = x * 1.1;
    sn::eval(stored);
    const Tensor fused = sn::matmul(x * 1.1, w, {.dtype = float32});
    CHECK(values_of(fused) == values_of(sn::matmul(stored, w, {.dtype = float32})));
  });
}

TEST_CASE("an infinity or a NaN reaches its own row or column and no other", "[matmul]") {
  on_each_place([](const Place& place) {
    constexpr std::int64_t m = 13, n = 21, k = 37;
    const auto ones_but = [&](const Ints& shape, std::int64_t position, Real value) {
      return on(place, input(float32, shape, [=](std::int64_t i) { return i == position ? value : 1; }));
    };
    const Values got = values_of(sn::matmul(ones_but({m, k}, 0, NAN), ones_but({k, n}, k * n - 1, INFINITY)));
    for (std::int64_t i = 0; i < m * n; ++i)
      REQUIRE((i < n ? std::isnan(got[i]) : got[i] == (i % n == n - 1 ? Real{INFINITY} : k)));
  });
}

TEST_CASE("a product has the same bits for any number of threads", "[matmul]") {
  const auto [m, n, k] =
      GENERATE(table<std::int64_t, std::int64_t, std::int64_t>({{200, 150, 600}, {20, 30, 9000}}));
  on_each_fast_device([&, m = m, n = n, k = k](const Place& place) {
    Random random;
    const Tensor a = on(place, random.reals(float32, {m, k})), b = on(place, random.reals(float32, {k, n}));
    std::set<Values> results;
    for (const int threads : {1, 2, 7}) {
      sn::Options options = place.options;
      options.threads = threads;
      const sn::ContextScope scope{sn::Context(options)};
      results.insert(values_of(sn::matmul(a, b)));
    }
    CHECK(results.size() == 1);
  });
}

TEST_CASE("a product may be added to, or replace, an array that it reads", "[matmul]") {
  const Writer writer = [](const Tensors& x) {
    sn::assign(x[2], x[2] + sn::matmul(x[0], x[1]));
    sn::assign(x[0], sn::matmul(x[0], x[1]));
    return Tensors{};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    Random random;
    const auto fresh = [&] {
      const Tensor x = on(place, random.integers(float32, {45, 45}, -3, 3)) + 0;
      sn::eval(x);
      return x;
    };
    const Tensors x{fresh(), fresh(), fresh()};
    const std::vector<double> product = product_of(x[0], x[1]);
    std::vector<double> total = doubles(x[2]);
    std::ranges::transform(total, product, total.begin(), std::plus{});
    write(x);
    CHECK((doubles(x[0]) == product));
    CHECK((doubles(x[2]) == total));
  });
}

TEST_CASE("operands that are formulas, joins or gathers are multiplied as their values", "[matmul]") {
  on_each_place([](const Place& place) {
    Random random;
    const Tensor table = on(place, random.integers(float32, {50, 40}, -3, 3));
    const Tensor rows = on(place, random.indices({23}, 50));
    const Tensor weights = on(place, random.integers(int8, {35, 40}, -3, 3));
    const auto right = [&] { return sn::transpose(sn::astype(weights, float32) * 2); };
    check_exact(sn::take(table, rows, 0), right());
    check_exact(sn::concat({sn::slice(table, 1, 0, 15), -sn::slice(table, 1, 15)}, 1), right());
    check_exact(sn::reshape(sn::transpose(sn::reshape(table, {5, 50, 8}), {1, 0, 2}), {50, 40}), right());
    CHECK_ERROR(values_of(sn::matmul(sn::take(table, rows + 100, 0), right())), IndexError, "50");
  });
}

TEST_CASE("a product is stored in the layout that is asked of it", "[matmul]") {
  on_each_place([](const Place& place) {
    Random random;
    const Tensor x = on(place, random.integers(float32, {3, 14, 40}, -3, 3));
    for (const std::int64_t width : {16, 5}) {
      const Tensor w = on(place, random.integers(float32, {40, 4 * width}, -3, 3));
      const auto as_heads = [&](const Tensor& y) {
        return sn::transpose(sn::reshape(y, {3, 14, 4, width}), {0, 2, 1, 3});
      };
      const Tensor plain = sn::matmul(x, w);
      sn::eval(plain);
      for (const auto& view : {std::function(as_heads),
                               std::function([](const Tensor& y) { return sn::matrix_transpose(y); })}) {
        const Tensor moved = sn::ascontiguousarray(view(sn::matmul(x, w)));
        CHECK(sn::explain(moved).kernels.size() == 1);
        CHECK(values_of(moved) == values_of(view(plain)));
      }
    }
  });
}

TEST_CASE("a sum of products that underflow is a zero", "[matmul]") {
  const auto filled = [](Real value) {
    return input(float32, {40, 40}, [=](std::int64_t) { return value; });
  };
  check({matmul(filled(0x1p-100L), filled(-0x1p-100L))});
}

TEST_CASE("only pointwise work on its result joins a product", "[matmul]") {
  const DType dtype = GENERATE(DType::float32, DType::bfloat16);
  const Tensor x = sn::empty({600, 512}, dtype), w = sn::empty({512, 512}, dtype),
               bias = sn::empty({512}, dtype);
  const auto layer = [&](const Tensor& in) { return sn::gelu(sn::matmul(in, w) + bias); };
  for (const std::string& target : targets({"avx2", dtype == DType::bfloat16 ? "sm_90" : "avx512"})) {
    CHECK(kernel_count({layer(x) + x}, target) == 1);
    CHECK(kernel_count({layer(layer(x))}, target) == 2);
    CHECK(kernel_count({sn::matmul(x, w), layer(x)}, target) == 1);
    CHECK(kernel_count({sn::softmax(sn::matmul(x, w) * 0.5, -1)}, target) == 2);
    CHECK(kernel_count({layer(x) * sn::matmul(x, sn::empty({512, 512}, dtype))}, target) == 2);
    CHECK(kernel_count({layer(x * 2)}, target) == 2);
  }
  // One task uses up each element of the weights, so it converts them as it packs them.
  CHECK(kernel_count({sn::matmul(sn::empty({32, 512}), sn::astype(sn::empty({512, 512}, int8), float32))},
                     "avx2") == 1);
}

TEST_CASE("matrices get panels, and vectors and tiny matrices are ordinary reductions", "[matmul]") {
  const auto has_panels = [](const Tensor& x) {
    return only_kernel({x}, "avx2").schedule.find("panel") != std::string::npos;
  };
  const Tensor square = sn::empty({100, 100});
  CHECK(has_panels(sn::matmul(square, square)));
  CHECK(has_panels(sn::sum(sn::expand_dims(square, 1) * sn::empty({90, 100}), -1)));
  CHECK(!has_panels(sn::matmul(square, sn::empty({100}))));
  CHECK(!has_panels(sn::matmul(sn::empty({1000, 3, 3}), sn::empty({1000, 3, 3}))));
}

TEST_CASE("a panel's loop starts a cache line, and keeps its sums in registers", "[matmul]") {
  if (!sn::is_available(sn::CpuIsa::avx2)) return;
  const std::string target = GENERATE("avx2", "avx512");
  const Tensor square = sn::empty({256, 256}, GENERATE(DType::float32, DType::float64));
  const std::string code =
      only_kernel(sn::explain(sn::matmul(square, square), {.target = target, .assembly = true})).assembly;
  const std::size_t start = code.rfind(".p2align\t6\n.LBB");
  REQUIRE(start != std::string::npos);
  const std::string loop = code.substr(start, code.find("\tj", start) - start);
  CAPTURE(loop);
  CHECK(loop.find("vfmadd") != std::string::npos);
  CHECK(loop.find("(%rsp)") == std::string::npos);
}

TEST_CASE("batches of any size share a few binaries", "[matmul]") {
  on_cpu([](const Place&) {
    const Tensor w = sn::ones({400, 48}), x = sn::ones({340, 400});
    sn::eval(w, x);
    const Cost cost = cost_of([&] {
      for (std::int64_t rows = 40; rows < 340; rows += 3)
        REQUIRE(values_of(sn::matmul(sn::slice(x, 0, 0, rows), w) + 1) == Values(rows * 48, 401));
    });
    CHECK(cost.compiles <= 8);
  });
}

TEST_CASE("operands that cannot be multiplied are refused with their shapes", "[matmul]") {
  const auto product = [](const sn::Shape& a, const sn::Shape& b, DType left = float32,
                          DType right = float32) {
    return sn::matmul(sn::empty(a, left), sn::empty(b, right));
  };
  CHECK_ERROR(product({2, 3}, {4, 5}), ShapeError, "matmul", "[2, 3]", "[4, 5]", "3 and 4");
  CHECK_ERROR(product({3}, {4}), ShapeError, "[3]", "[4]");
  CHECK_ERROR(product({2, 1}, {4, 5}), ShapeError, "1 and 4");
  CHECK_ERROR(product({6, 2, 3}, {7, 3, 5}), ShapeError, "[6, 2, 3]", "[7, 3, 5]", "batch");
  CHECK_ERROR(product({}, {3}), ShapeError, "one axis");
  CHECK_ERROR(sn::matmul(2, sn::empty({3})), ShapeError, "one axis");
  CHECK_ERROR(product({2, 3}, {3, 5}, float32, float16), DTypeError, "float32 [2, 3]", "float16 [3, 5]");
  CHECK_ERROR(product({2, 3}, {3, 5}, DType::bool_, DType::bool_), DTypeError, "numbers");
  CHECK_ERROR(product({2, 3}, {3, 5}, DType::float8_e5m2, DType::float8_e5m2), DTypeError, "scaled_matmul");
  CHECK_ERROR(sn::matmul(Tensor(), sn::empty({3})), ValueError, "matmul");
  const Tensor vast = sn::broadcast_to(sn::empty({1}), {1 << 30, 1 << 30});
  CHECK_ERROR(sn::matmul(vast, vast), ShapeError, "int64");
  CHECK_ERROR(sn::matrix_transpose(sn::empty({3})), ShapeError, "two axes", "[3]");
}

TEST_CASE("panels that do not suit a kernel are refused", "[matmul]") {
  const auto plan = [](const Tensor& x, const std::string& text, const std::string& target = "avx2") {
    const sn::ContextScope scope{sn::Context({.schedule = [&](const sn::KernelReport&) { return text; }})};
    return sn::explain(x, {.target = target});
  };
  const Tensor square = sn::empty({100, 100}), product = sn::matmul(square, square);
  const std::string good = "parallel a: panel 6; parallel b: lanes 4 panel 16; reduce c: panel 64";
  CHECK(plan(product, good).kernels.size() == 1);
  if (plans_for("sm_90")) CHECK_ERROR(plan(product, good, "sm_90"), ValueError, "CPU");
  CHECK_ERROR(plan(product, good + " unroll 2"), ValueError, "unrolled");
  CHECK_ERROR(plan(product, good + "; prefetch 4"), ValueError, "prefetch");
  CHECK_ERROR(plan(product, "parallel a; parallel b: lanes 4 panel 16; reduce c: panel 64"), ValueError,
              "all three");
  CHECK_ERROR(plan(product, "parallel a: panel 64; parallel b: lanes 4 panel 64; reduce c: panel 8"),
              ValueError, "64 by 64");
  CHECK_ERROR(plan(sn::sum(sn::empty({100, 100, 100}) * square, -1) + sn::transpose(square), good),
              ValueError, "sums products");
}

}  // namespace
}  // namespace test
