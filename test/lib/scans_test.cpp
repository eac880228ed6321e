// Running reductions, with shapes that reach each schedule.
#include "test/support/plans.hpp"

#include <cmath>

namespace test {
namespace {

using sn::Tensor;

// The sum is exact, and the maximum keeps rising.
void check_scanned(const Ints& shape, std::optional<std::int64_t> axis, DType dtype = float32,
                   Layout layout = Layout::dense) {
  const Expr sums = scan("cumsum", Random(size_of(shape)).integers(dtype, shape, -8, 9, layout), axis);
  check({sums});
  check({scan("cummax", sums, axis) - sums});
}

TEST_CASE("scans give PyTorch's values", "[scans]") {
  on_each_device([](const Place& place) {
    const Tensor x = sn::tensor({2, -1, 3, 1, 5, -2}, {2, 3}).to(place.device);
    CHECK(values_of(sn::cumsum(x)) == Values{2, 1, 4, 5, 10, 8});
    CHECK(values_of(sn::cumsum(sn::transpose(x))) == Values{2, 3, 2, 7, 10, 8});
    CHECK(values_of(sn::cumprod(x, 1)) == Values{2, -2, -6, 1, 5, -10});
    CHECK(values_of(sn::cummax(x, -1)) == Values{2, 2, 3, 1, 5, 5});
    CHECK(values_of(sn::cummin(x, 0)) == Values{2, -1, 3, 1, -1, -2});
  });
}

TEST_CASE("scans along a few rows of each length", "[scans]") {
  const std::int64_t length = GENERATE(1, 2, 7, 16, 33, 1000, 4099, 70'001);
  check_scanned({3, length}, 1);
}

TEST_CASE("scans along many rows", "[scans]") {
  const Ints shape = GENERATE(Ints{9001, 3}, Ints{1031, 100}, Ints{70, 1024});
  check_scanned(shape, -1);
}

TEST_CASE("scans down columns and middle axes", "[scans]") {
  const Ints shape =
      GENERATE(Ints{2, 5000}, Ints{100, 1003}, Ints{4099, 33}, Ints{50'001, 3}, Ints{5, 301, 19});
  check_scanned(shape, -2);
}

TEST_CASE("scans of inputs in each layout", "[scans]") {
  const Layout layout =
      GENERATE(Layout::transposed, Layout::strided, Layout::flipped, Layout::broadcast, Layout::unaligned);
  const Expr x = Random().integers(float32, {45, 128}, -9, 9, layout);
  check({scan("cumsum", x, 0), scan("cumsum", x, 1), scan("cumsum", x)});
}

TEST_CASE("every scan of every dtype", "[scans]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  const Values special = special_values(dtype);
  Random random;
  // Each row has one special value among small ones.
  constexpr std::int64_t length = 41;
  const Expr x = input(dtype, {std::ssize(special), length}, [&](std::int64_t i) -> Real {
    const std::int64_t row = i / length;
    return i % length == row * 7 % length ? special[row] : random.pick(std::array{1, 1, 1, 2, -1});
  });
  Exprs outputs;
  for (const std::string_view name : scan_names) outputs.push_back(scan(name, x, 1));
  check(outputs);
}

TEST_CASE("every scan, down columns and in chunks", "[scans]") {
  const Ints shape = GENERATE(Ints{300, 21}, Ints{300'001});
  Random random;
  const Expr x = random.reals(float32, shape);
  const Expr odd = random.integers(int32, shape, -5, 5) * 2 + 1;
  const Expr with_nan =
      input(float32, shape, [&](std::int64_t i) { return i == size_of(shape) / 3 ? nan : -i; });
  check({scan("cumsum", x, 0), scan("cumprod", odd, 0), scan("cummax", x, 0), scan("cummin", with_nan, 0),
         scan("logcumsumexp", x, 0)});
}

TEST_CASE("a scan's dtype converts the elements first", "[scans]") {
  const Expr bytes = Random().integers(int8, {4, 50}, -128, 127);
  const Expr x = Random().reals(float32, {4, 50});
  check({scan("cumsum", bytes, 1, {int8}), scan("cumsum", bytes, 1, {float32}), scan("cumsum", x, 1, {int32}),
         scan("cumprod", bytes, 1, {uint16}), scan("cummax", bytes, 1, {uint8}),
         scan("cumsum", x > 2, 1, {bool_}), scan("cumprod", x < 2, 1, {bool_}),
         scan("logcumsumexp", x, 1, {float64})});
}

TEST_CASE("scans of empty and 0-d tensors", "[scans]") {
  const Expr no_columns = Random().reals(float32, {3, 0});
  const Expr scalar = Random().integers(int32, {}, 2, 9);
  Exprs outputs;
  for (const std::string_view name : scan_names)
    outputs.insert(outputs.end(),
                   {scan(name, no_columns, 0), scan(name, no_columns, 1), scan(name, no_columns),
                    scan(name, scalar, 0), scan(name, scalar, -1), scan(name, scalar)});
  check(outputs);
}

TEST_CASE("narrow floats accumulate in float32", "[scans]") {
  const DType dtype = GENERATE(float16, bfloat16);
  const Expr ones = input(dtype, {5000, 2}, Values{1});
  check({scan("cumsum", ones, 0), scan("cumsum", ones)});
}

TEST_CASE("a long float32 cumsum does not drift", "[scans]") {
  constexpr std::int64_t length = 1 << 22;
  const sn::Shape shape =
      GENERATE(sn::Shape{1, length, 1}, sn::Shape{8, length / 4, 1}, sn::Shape{1, length / 8, 32});
  on_each_fast_device([&](const Place& place) {
    const Tensor tenths = sn::full(shape, 0.1F, float32, place.device);
    sn::eval(tenths);
    const Tensor sums = sn::cumsum(tenths, 1);
    sn::eval(sums);
    const Tensor counts = sn::expand_dims(sn::arange(1, shape[1] + 1, 1, float64, place.device), 1);
    CAPTURE(shape);
    CHECK(sn::max(sn::abs(sums / (counts * double{0.1F}) - 1)).item<double>() < 4e-6);
  });
}

TEST_CASE("logcumsumexp holds at the extremes", "[scans]") {
  const Expr x = input(float32, {7, 4}, Values{-inf, -inf, 1,    -inf, 1,   inf,  inf,   2,     1,    nan,
                                               inf,  -inf, 3e38, 3e38, 0,   3e38, -3e38, -3e38, -1e4, -1e4,
                                               -inf, inf,  -inf, 0,    1e4, -1e4, 1e4,   1e4});
  check({scan("logcumsumexp", x, 1), scan("logcumsumexp", x, 0),
         scan("logcumsumexp", pad(x, {{0, 0}, {70, 70}}, -inf), 1)});
  on_each_place([](const Place& place) {
    const Values values = values_of(sn::logcumsumexp(floats({0, -20}, place)));
    CHECK(values[0] == 0);
    CHECK(std::abs(values[1] / std::log1p(std::exp(-20.0)) - 1) < 1e-6);
  });
}

TEST_CASE("scans among reductions and views", "[scans]") {
  const Ints shape = GENERATE(Ints{301, 6}, Ints{37, 300});
  const std::int64_t axis = GENERATE(0, 1);
  const Expr x = Random().integers(float32, shape, -9, 9);
  const Expr sums = scan("cumsum", x - reduce("min", x, {axis}, sn::keepdims), axis);
  check({sums - reduce("max", sums, {axis}, sn::keepdims), reduce("sum", sums > 50, {axis})});
  check({flip(scan("cumsum", flip(x, axis), axis), axis) + sums, slice(sums, axis, -1) * 2,
         scan("cumsum", sums, 1 - axis), reduce("sum", sums, {1 - axis}),
         scan("cumsum", reduce("sum", x, {axis}), 0), scan("cummax", concat({x, sums}, axis), axis)});
}

TEST_CASE("a scan fuses on both sides", "[scans]") {
  const std::string target = GENERATE(from_range(targets()));
  const int axis = GENERATE(0, 1);
  CAPTURE(target, axis);
  const Tensor x = axis == 0 ? sn::empty({256, 65'536}) : sn::empty({4096, 4096});
  const Tensor sums = sn::cumsum(sn::exp(x), axis);
  CHECK(only_kernel({sn::sqrt(sums) + x}, target).bytes_written == x.size() * 4);
  only_kernel({sn::cumsum(sn::softmax(x, axis), axis)}, target);
  only_kernel({sn::sum(sums < 0.5, axis)}, target);
  only_kernel({sums / sn::max(sums, axis, sn::keepdims)}, target);
  only_kernel({sn::cumsum(sums, axis), sn::cummax(x, axis)}, target);
}

TEST_CASE("one very long scan is cut into chunks", "[scans]") {
  const std::string target = GENERATE(from_range(targets()));
  const Tensor x = sn::empty({1 << 24});
  const sn::Explanation plan = sn::explain(sn::cumsum(x * 2) + 1, {.target = target});
  INFO(plan);
  REQUIRE(plan.kernels.size() == 3);
  CHECK(plan.kernels.front().schedule.find("grid") != std::string::npos);
  CHECK(plan.kernels.back().schedule.find("grid") != std::string::npos);
  CHECK(plan.temporary_bytes < x.size() / 16);
}

TEST_CASE("a scan has the same bits for any number of threads", "[scans]") {
  const Ints shape = GENERATE(Ints{2, 200'003}, Ints{3001, 130});
  const Expr x = Random().reals(float32, shape);
  const Exprs outputs{scan("cumsum", x), scan("cumsum", x, 0), scan("logcumsumexp", x, 1)};
  on_each_device([&](const Place& place) { check_repeatable(place, outputs); });
}

}  // namespace
}  // namespace test
