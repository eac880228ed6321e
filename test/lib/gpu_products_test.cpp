// Which way a product takes on a GPU, and products that are large enough to take each.
#include "test/support/folder.hpp"
#include "test/support/plans.hpp"
#include "test/support/products.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

namespace test {
namespace {

using sn::Tensor;

void on_gpu(const Body& body) {
  on_each_device([&](const Place& place) {
    if (place.is_gpu()) body(place);
  });
}

// A word for each kernel.
std::string way_of(const Tensor& result, const std::string& target = "sm_90") {
  std::vector<std::string> words;
  for (const sn::KernelReport& kernel : sn::explain(result, {.target = target}).kernels) {
    const auto says = [&](const char* word) { return kernel.schedule.find(word) != std::string::npos; };
    words.push_back(says("library") ? "library" : says("stages") ? "tiles" : kernel.operators[0]);
  }
  return fmt::to_string(fmt::join(words, " "));
}

Tensor product(std::int64_t rows, std::int64_t columns, std::int64_t depth, DType dtype = bfloat16) {
  return sn::matmul(sn::empty({rows, depth}, dtype), sn::transpose(sn::empty({columns, depth}, dtype)));
}

bool has_library() { return plans_for("sm_90") && way_of(product(512, 512, 512, float32)) == "library"; }

TEST_CASE("Hopper's tensor cores take narrow products with pointwise work, and short ones",
          "[gpu-products]") {
  if (!plans_for("sm_90")) return;
  CHECK(only_kernel({sn::gelu(product(16'384, 4096, 1024))}, "sm_90").schedule.ends_with("multipliers 256"));
  CHECK(way_of(product(512, 512, 512, float16)) == "tiles");
  CHECK(way_of(product(4096, 50'257, 768)) == "tiles");
  CHECK(way_of(product(1023, 1023, 1023)) == "copy copy tiles");
  CHECK(way_of(product(4096, 768, 50'257)) == "copy copy tiles");
  CHECK(way_of(sn::relu(product(100, 40, 20'000))) == "tiles combine");
}

TEST_CASE("the library takes the other products of some size", "[gpu-products]") {
  if (!has_library()) return;
  CHECK(way_of(product(4096, 4096, 4096)) == "library");
  CHECK(way_of(sn::relu(product(256, 256, 65'536))) == "library epilogue");
  CHECK(way_of(sn::relu(product(512, 512, 512, float64))) == "library epilogue");
  CHECK(way_of(sn::relu(product(512, 512, 512)), "sm_80") == "library epilogue");
  CHECK(way_of(product(512, 512, 512), "sm_75") == "copy copy library epilogue");
  CHECK(way_of(product(512, 512, 512, float16), "sm_75") == "library");
}

TEST_CASE("the library hands over rounded sums if nothing needs more", "[gpu-products]") {
  if (!has_library()) return;
  const auto written = [](const Tensor& x) {
    return sn::explain(x, {.target = "sm_80"}).kernels[0].bytes_written;
  };
  const Tensor x = sn::empty({512, 512}, bfloat16), wide = sn::matmul(x, x, {.dtype = float32});
  CHECK(written(sn::astype(wide, bfloat16) + x) == 2 * x.size());
  CHECK(written(sn::astype(wide, bfloat16) + wide) == 4 * x.size());
  CHECK(written(sn::astype(wide, float16) + 1) == 4 * x.size());
}

TEST_CASE("integers, vectors and small matrices are ordinary reductions on a GPU", "[gpu-products]") {
  if (!plans_for("sm_90")) return;
  CHECK(way_of(product(512, 512, 512, int32)) == "matmul");
  CHECK(way_of(product(4096, 1, 4096)) == "matmul");
  CHECK(way_of(product(32, 32, 32)) == "matmul");
  CHECK(way_of(sn::matmul(sn::empty({65'536, 8, 16}), sn::empty({65'536, 16, 8}))) == "matmul");
}

TEST_CASE("no factor is copied into many times the memory that it has", "[gpu-products]") {
  if (!plans_for("sm_90")) return;
  const std::string target = GENERATE("sm_80", "sm_90");
  const DType dtype = GENERATE(DType::float32, DType::bfloat16);
  const auto temporaries = [&](const Tensor& a, const sn::Shape& b) {
    return sn::explain(sn::matmul(a, sn::empty(b, dtype)), {.target = target}).temporary_bytes;
  };
  const Tensor line = sn::empty({200'000}, dtype);
  CHECK(temporaries(sn::exp(-sn::abs(sn::expand_dims(line, 1) - line)), {200'000, 3}) < 64 << 20);
  const Tensor windows = sn::borrow(line.data(), dtype, {190'000, 8192}, {1, 1});
  for (const std::int64_t filters : {2, 16}) CHECK(temporaries(windows, {8192, filters}) < 64 << 20);
  const Tensor heads = sn::empty({256, 8, 64, 1024}, dtype);
  CHECK(temporaries(heads, {8, 1024, 1024}) <= 8 * heads.size());
}

TEST_CASE("the rows of a product are not just the axis that its result has innermost", "[gpu-products]") {
  const Tensor x = sn::empty({2, 2048, 512}, bfloat16), w = sn::empty({512, 512}, bfloat16);
  const Tensor result = sn::ascontiguousarray(sn::transpose(sn::matmul(x, w), {1, 0, 2}));
  for (const std::string& target : targets())
    CHECK(only_kernel({result}, target).schedule.starts_with("parallel b=2 a=2048:"));
}

TEST_CASE("random products of several tiles match float64 on a GPU", "[gpu-products]") {
  on_gpu([](const Place& place) {
    for_each_seed(1, 40, [&](std::uint64_t seed) {
      Random random(seed);
      const DType dtype = random.pick(std::array{float32, float64, float16, bfloat16, bfloat16, bfloat16});
      check_with_random_epilogue(random, place, random_operands(random, place, dtype, 520));
    });
  });
}

TEST_CASE("a batch may have any number of axes, which need not continue one another", "[gpu-products]") {
  const auto [left, right] = GENERATE(table<Ints, Ints>(
      {{{3, 2}, {3, 2}}, {{3, 1}, {1, 2}}, {{2, 1, 3}, {2, 3, 1}}, {{2, 2, 1, 2, 2}, {2, 1, 2, 2, 2}}}));
  const DType dtype = GENERATE(DType::bfloat16, DType::float32);
  on_gpu([&, left = left, right = right](const Place& place) {
    Random random;
    // As the heads of attention lie: the rows outermost.
    const auto matrices = [&](Ints batch, std::int64_t rows) {
      batch.insert(batch.begin(), rows);
      batch.push_back(72);
      Ints order(batch.size());
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      return sn::transpose(on(place, random.integers(dtype, batch, -3, 3)), sn::Dims(order));
    };
    check_exact(matrices(left, 136), sn::matrix_transpose(matrices(right, 80)), {.dtype = float32});
  });
}

TEST_CASE("pointwise work may have a batch that the product lacks", "[gpu-products]") {
  on_gpu([](const Place& place) {
    Random random;
    const auto repeated = [&](std::int64_t rows, std::int64_t columns) {
      return sn::broadcast_to(on(place, random.integers(float32, {rows, columns}, 1, 1)), {2, rows, columns});
    };
    const Tensor other = on(place, random.integers(float32, {2, 40, 64}, -3, 3));
    CHECK((values_of(sn::matmul(repeated(40, 300), repeated(300, 64)) + other) == values_of(other + 300)));
  });
}

// Too many terms for the reference, so the factors are such that each sum is known.
TEST_CASE("every tile of a wide product gets its own rows and columns", "[gpu-products]") {
  const auto [rows, columns, depth] =
      GENERATE(table<std::int64_t, std::int64_t, std::int64_t>({{1000, 5000, 200},
                                                                {4100, 4500, 2000},
                                                                {700, 9001, 64},
                                                                {3000, 2304, 1024},
                                                                {60, 70'000, 256},
                                                                {500, 1024, 832},
                                                                {70, 50, 4000}}));
  on_gpu([&, rows = rows, columns = columns, depth = depth](const Place& place) {
    const auto counting = [&](std::int64_t count, int period) {
      return sn::reshape(sn::arange(count, int64, place.device) % period, {count, 1});
    };
    const auto repeated = [&](const Tensor& column) {
      const Tensor x = sn::astype(column + sn::zeros({2, 1, depth}, int64, place.device), bfloat16);
      sn::eval(x);
      return x;
    };
    const Tensor down = counting(rows, 61), across = counting(columns, 67);
    const Tensor got =
        sn::matmul(repeated(down), sn::matrix_transpose(repeated(across)), {.dtype = float32}) + 1;
    INFO(sn::explain(got));
    sn::eval(got);
    CHECK(sn::all(got == down * sn::transpose(across) * depth + 1).item<bool>());
  });
}

TEST_CASE("float32 operands are rounded to TF32 only on request", "[gpu-products]") {
  on_gpu([](const Place& place) {
    if (!has_library() || sn::explain(sn::zeros({1}, float32, place.device)).target == "sm_75") return;
    const Tensor a = sn::full({512, 512}, 1 + 0x1p-12, float32, place.device);
    const Tensor b = sn::ones({512, 512}, float32, place.device);
    sn::eval(a, b);
    const auto multiply = sn::jit([](const Tensor& x, const Tensor& y) { return sn::matmul(x, y); });
    for (const bool allowed : {false, true, false}) {
      const sn::ContextScope scope{sn::Context({.allow_tf32 = allowed})};
      for (const Tensor& result : {multiply(a, b), sn::matmul(a, b)})
        CHECK((values_of(result) == Values(a.size(), allowed ? 512 : 512.125)));
    }
  });
}

TEST_CASE("the tuner times tiles and the library with the pointwise work in place", "[gpu-products]") {
  on_gpu([](const Place& place) {
    Random random;
    const Tensor a = random_matrices(random, place, bfloat16, {300, 400}, true);
    const Tensor b = random_matrices(random, place, bfloat16, {400, 520}, true);
    std::vector<double> wanted = product_of(a, b);
    for (double& sum : wanted) sum = std::abs(sum);
    const Tensor result = sn::abs(sn::matmul(a, b, {.dtype = float32}));
    const bool has_tiles = sn::explain(result).target == "sm_90";

    std::string log;
    sn::clear_caches();
    const sn::ContextScope scope{
        sn::Context({.autotune = true, .trial_log = [&](const std::string& line) { log += line + '\n'; }})};
    CHECK((doubles(result) == wanted));
    INFO(log);
    CHECK((log.find("library") != std::string::npos) == has_library());
    CHECK((log.find("stages") != std::string::npos) == has_tiles);
    CHECK(log.find("error") == std::string::npos);
  });
}

TEST_CASE("a product with a changing batch shares a few binaries on a GPU, and can be exported",
          "[gpu-products]") {
  const DType dtype = GENERATE(DType::bfloat16, DType::float32);
  const sn::testing::TemporaryFolder folder;
  on_gpu([&](const Place& place) {
    Random random;
    const Tensor w = on(place, random.reals(dtype, {512, 768})),
                 x = on(place, random.reals(dtype, {3000, 512}));
    const auto layer = sn::jit([&](const Tensor& in) { return sn::relu(sn::matmul(in, w)); });
    const Cost cost = cost_of([&] {
      for (std::int64_t rows = 10; rows <= 3000; rows += 10) layer(sn::slice(x, 0, 0, rows));
    });
    CHECK(cost.compiles <= 8);

    const Tensor example = sn::placeholder({1, 512}, dtype, place.device);
    layer.export_to(folder / "layer", example, {.dynamic = {{{{example, 0}}, 1, 3000}}});
    const sn::ExportedFunction loaded(folder / "layer");
    for (const std::int64_t rows : {1, 2, 7, 130, 1025, 3000}) {
      const Tensor in = sn::slice(x, 0, 0, rows);
      CHECK(sn::all(loaded(in)[0] == layer(in)).item<bool>());
    }
  });
}

}  // namespace
}  // namespace test
