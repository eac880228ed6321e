// The ways in which GPU kernels fit awkward shapes to vectors. Only large kernels use them, so the answers
// are checked only on a GPU; test/ir runs the same forms small.
#include "test/support/plans.hpp"

#include <bit>
#include <cmath>

namespace test {
namespace {

using sn::Tensor;

// `make` takes an input of the shape, as a Tensor or as an Expr.
template <class Make>
void check_form(const std::string& words, DType dtype, const Ints& shape, Make make,
                Layout layout = Layout::dense) {
  if (!plans_for("sm_90")) return;
  CAPTURE(words, dtype, shape);
  const sn::Explanation plan = sn::explain(make(sn::empty(shape, dtype)), {.target = "sm_90"});
  INFO(plan);
  CHECK(plan.kernels.back().schedule.find(words) != std::string::npos);
  for (const Place& place : places()) {
    if (place.is_gpu())
      on(place, [&](const Place&) {
        check_on(place, {make(Random().integers(dtype, shape, 0, 3, layout))}, Mode::lazy);
      });
  }
}

Tensor in_rows(const Tensor& x) { return ascontiguousarray(x); }
Expr in_rows(const Expr& x) { return reshape(reshape(x, {size_of(x.shape())}), x.shape()); }

Tensor row_sums(const Tensor& x) { return sum(x, -1); }
Expr row_sums(const Expr& x) { return reduce("sum", x, {-1}); }
Tensor running_sums(const Tensor& x) { return cumsum(x, 1); }
Expr running_sums(const Expr& x) { return scan("cumsum", x, 1); }

TEST_CASE("short rows pass through shared memory", "[tiles]") {
  const auto [length, dtype] =
      GENERATE(table<std::int64_t, DType>({{3, bfloat16}, {10, float32}, {67, float16}, {331, float32}}));
  const Ints shape{(1 << 20) / length + 3, length};
  if (length < 100) check_form("staged", dtype, shape, [](const auto& x) { return softmax(x, {1}); });
  check_form("staged", dtype, shape, [](const auto& x) { return row_sums(x); }, Layout::unaligned);
  if (dtype == float32) check_form("staged", dtype, shape, [](const auto& x) { return running_sums(x); });
}

TEST_CASE("so do small slabs, and larger ones are held in registers", "[tiles]") {
  const auto over_middle = [](const auto& x) { return softmax(x, {1}); };
  check_form("staged", bfloat16, {3501, 100, 3}, over_middle);
  check_form("unroll 25", float32, {157, 100, 67}, over_middle);
}

TEST_CASE("transposes with a short or an odd side pass through shared memory", "[tiles]") {
  const auto [rows, columns, dtype] =
      GENERATE(table<std::int64_t, std::int64_t, DType>({{349'527, 3, uint8},
                                                         {8, 131'072, bfloat16},
                                                         {131'080, 8, float32},
                                                         {15'661, 67, int16},
                                                         {1031, 1021, int16},
                                                         {131, 8009, float32},
                                                         {2052, 2060, float32}}));
  check_form("staged", dtype, {rows, columns}, [](const auto& x) { return in_rows(transpose(x)); });
}

TEST_CASE("a block transposes many tiny matrices, not one", "[tiles]") {
  if (!plans_for("sm_90")) return;
  const std::int64_t side = GENERATE(2, 3, 8);
  const Tensor batch = sn::empty({1 << 18, side, side});
  CHECK(only_kernel({in_rows(transpose(batch, {0, 2, 1}))}, "sm_90").schedule.find("staged") ==
        std::string::npos);
}

TEST_CASE("a few long scans are shared by clusters, and odd ones are realigned", "[tiles]") {
  const auto scanned = [](const auto& x) { return running_sums(x); };
  check_form("cluster 8", float32, {25, 70'001}, scanned);
  check_form("realigned", int32, {1100, 1021}, scanned);
}

TEST_CASE("a stencil's threads take several rows", "[tiles]") {
  check_form("unroll", bfloat16, {1031, 1032}, [](const auto& x) {
    const auto at = [&](std::int64_t y, std::int64_t k) {
      return slice(slice(x, 0, y, 1029 + y), 1, k, 1030 + k);
    };
    return at(0, 1) + at(1, 0) + at(1, 2) + at(2, 1);
  });
}

TEST_CASE("no vector is loaded that would reach past the end of its array", "[tiles]") {
  if (!plans_for("sm_90")) return;
  const Tensor x = sn::empty({1003});
  // The last row that is taken ends with x, three elements into a vector.
  const Tensor rows =
      take(reshape(slice(x, 0, 3, 1003), {250, 4}), floor_divide(sn::arange(100) * 5, 2) + 2, 0);
  const Tensor total = reshape(slice(x, 0, 0, 400), {100, 4}) + rows;
  const std::string source = only_kernel(sn::explain(total, {.target = "sm_90", .source = true})).source;
  CHECK(source.find("ld.global.nc.u32") != std::string::npos);
}

TEST_CASE("threads take squares of all pairs", "[tiles]") {
  const std::int64_t features = GENERATE(3, 16);
  check_form("unroll 4", int16, {731, features},
             [&](const auto& x) { return row_sums(reshape(x, {731, 1, features}) * slice(x, 0, 2)); });
}

TEST_CASE("lanes that share a divisor round as a division does", "[tiles]") {
  constexpr std::int64_t rows = 4096, length = 1024;
  std::mt19937 random(9);
  const std::vector<Real> special = special_values(float32);
  // Half of the rows keep to moderate exponents, so that whole vectors take the short way.
  const auto draw = [&](bool is_moderate) {
    if (random() % 64 == 0)
      return is_moderate ? (random() % 2 == 0 ? 0.0F : -0.0F)
                         : static_cast<float>(special[random() % special.size()]);
    const auto bits = static_cast<std::uint32_t>(random() | (random() % 8 == 0 ? 0x7ffff0 : 0));
    return std::bit_cast<float>(is_moderate ? (bits & 0x9fffffffU) + (96U << 23U) : bits);
  };
  std::vector<float> dividends, divisors;
  for (std::int64_t i = 0; i < rows * length; ++i) dividends.push_back(draw(i / length % 2 == 0));
  for (std::int64_t row = 0; row < rows; ++row) divisors.push_back(draw(row % 4 < 3));
  on_each_fast_device([&](const Place& place) {
    const Tensor quotients =
        (floats(dividends, {rows, length}, place) / floats(divisors, {rows, 1}, place)).to(sn::Device::cpu());
    const float* const got = quotients.data<float>();
    std::int64_t wrong = 0;
    for (std::int64_t i = 0; i < rows * length; ++i) {
      const float expected = dividends[i] / divisors[i / length];
      wrong += std::isnan(expected)
                   ? !std::isnan(got[i])
                   : std::bit_cast<std::uint32_t>(got[i]) != std::bit_cast<std::uint32_t>(expected);
    }
    CHECK(wrong == 0);
  });
}

TEST_CASE("a small target is updated in shared memory", "[tiles]") {
  const sn::Combine combine = GENERATE(sn::Combine::add, sn::Combine::max);
  const DType dtype = GENERATE(float32, int32, int64);
  Random random;
  const Expr bins = random.integers(dtype, {37}, -5, 5), values = random.integers(dtype, {100'003}, -9, 9);
  const Expr counted =
      index_put(bins, {random.integers(int64, {100'003}, -30, -2)}, values, {.combine = combine});
  check({counted});
  if (!plans_for("sm_90")) return;
  const sn::Explanation plan = sn::explain(build({counted}, sn::Device::cpu()), {.target = "sm_90"});
  CHECK(plan.kernels.back().schedule.find("staged") != std::string::npos);
}

}  // namespace
}  // namespace test
