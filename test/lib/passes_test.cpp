// Kernels that are rewritten to go over their memory fewer times, or in wider vectors.
#include "test/support/plans.hpp"

#include <cmath>
#include <limits>

namespace test {
namespace {

using sn::Tensor;

constexpr Real infinity = std::numeric_limits<Real>::infinity();

void check_fast(const Exprs& outputs, Mode mode = Mode::lazy) {
  on_each_fast_device([&](const Place& place) { check_on(place, outputs, mode); });
}

// How many times the plan reads this many bytes.
std::int64_t reads_of(const Tensor& x, const Tensors& outputs, const std::string& target) {
  std::int64_t bytes = 0;
  for (const sn::KernelReport& kernel : sn::explain(outputs, {.target = target}).kernels)
    bytes += kernel.bytes_read;
  return bytes / (x.size() * itemsize(x.dtype()));
}

TEST_CASE("rows and columns are reduced in one pass", "[passes]") {
  const std::string target = GENERATE(from_range(targets()));
  const Tensor x = sn::empty({20'000, 1024});
  const Tensor centred = x - mean(x, 1, sn::keepdims);
  for (const Tensors& outputs : {Tensors{sum(x, 1), sum(x, 0)}, Tensors{max(x, 0), softmax(x)},
                                 Tensors{max(x, 1), matmul(sn::empty({20'000}), x)},
                                 Tensors{centred, mean(centred * centred, 0) * 2, min(x, 0)}}) {
    CHECK(kernel_count(outputs, target) == 2);
    CHECK(reads_of(x, outputs, target) == 1);
  }
  // No row can use a column's total until the last row is done.
  CHECK(reads_of(x, {sum(x, 1), x - sum(x, 0)}, target) == 2);
}

TEST_CASE("a pass that reduces both ways counts each element once", "[passes]") {
  const auto [rows, length, dtype] =
      GENERATE(table<std::int64_t, std::int64_t, DType>({{64, 32, float32},
                                                         {301, 67, float32},
                                                         {2600, 100, int32},
                                                         {70, 2051, bfloat16},
                                                         {65, 8192, float32}}));
  CAPTURE(rows, length, dtype);
  Random random;
  const Expr x = random.integers(dtype, {rows, length}, -1, 1),
             weights = random.integers(dtype, {length}, 1, 2);
  const Expr below = x - reduce("max", x, {1}, {.keepdims = true});
  check({reduce("sum", x, {1}), reduce("sum", x, {0}), reduce("min", x, {0})});
  check({below, reduce("sum", astype(below, float32), {0}) * weights, reduce("any", x > 0, {0})}, Mode::jit);
  check({reduce("sum", x * weights, {1}), x - reduce("max", x, {0})});
  const Expr down = random.integers(dtype, {1, rows}, -1, 1);
  check({reduce("max", x, {1}), matmul(down, x)});
  check({matmul(x, reshape(weights, {length, 1})), matmul(down, x)});
}

TEST_CASE("the squared distances of integers from their truncated mean are no variance", "[passes]") {
  on_each_fast_device([](const Place& place) {
    constexpr std::int64_t length = 300'000;
    const Tensor x = sn::arange(length, int64, place.device) % 4;
    sn::eval(x);
    const Tensor distances = x - trunc_divide(sum(x), length);
    CHECK(matmul(distances, distances).item<std::int64_t>() == length / 4 * (1 + 0 + 1 + 4));
  });
}

TEST_CASE("weights that the rows read may be updated from the columns' totals", "[passes]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats(std::vector<float>(100 * 40, 1), {100, 40}, place);
    const Tensor weights = floats(std::vector<float>(40, 2), place);
    const auto step = sn::jit([](const Tensor& batch, const Tensor& w) {
      Tensor scores = sum(batch * w, 1);
      assign(w, w + sum(batch, 0));
      return scores;
    });
    CHECK(values_of(step(x, weights)) == Values(100, 80));
    CHECK(values_of(weights) == Values(40, 102));
  });
}

TEST_CASE("weights are updated once, after the last row, though no total is used", "[passes]") {
  const bool uses_scores = GENERATE(true, false);
  on_each_device([&](const Place& place) {
    const Tensor x = floats(std::vector<float>(100 * 40, 1), {100, 40}, place);
    const Tensor weights = floats(std::vector<float>(40, 2), place);
    const auto step = sn::jit([&](const Tensor& batch, const Tensor& w) {
      const Tensor scores = sum(batch * w, 1), totals = sum(batch * w, 0), other = slice(batch, 1, 0, 1);
      const Tensor all = sn::concat({totals, scores, squeeze(other)});
      Tensor kept = (uses_scores ? slice(all, 0, 40, 140) : slice(all, 0, 140, 240)) * 2;
      assign(w, w + 1);
      return kept;
    });
    CHECK(values_of(step(x, weights)) == Values(100, uses_scores ? 160 : 2));
    CHECK(values_of(weights) == Values(40, 3));
  });
}

TEST_CASE("rows too long for the chip are read twice, and once if nothing is written along them",
          "[passes]") {
  const std::string target = GENERATE(from_range(targets()));
  const Tensor x = sn::empty({3, 1 << 20}), top = max(x, 1, sn::keepdims);
  CHECK(reads_of(x, {softmax(x)}, target) == 2);
  CHECK(reads_of(x, {log_softmax(x)}, target) == 2);
  CHECK(reads_of(x, {layer_norm(x)}, target) == 2);
  CHECK(reads_of(x, {logsumexp(x)}, target) == 1);
  CHECK(reads_of(x, {log(sum(exp(x - top), 1, sn::keepdims)) + top}, target) == 1);
}

TEST_CASE("a maximum and its exponentials are found together, whatever the row holds", "[passes]") {
  const std::int64_t length = GENERATE(9001, 270'001);
  // Growing, masked, all masked, with an infinity, with a NaN, and far from zero.
  const Expr x = input(float32, {6, length}, [&](std::int64_t i) -> Real {
    const std::int64_t at = i % length;
    switch (i / length) {
      case 0: return static_cast<Real>(at) / 1024;
      case 1: return at % 1000 == 999 ? at % 7 : -infinity;
      case 2: return -infinity;
      case 3: return at == 5000 ? infinity : 100;
      case 4: return at == 5000 ? std::numeric_limits<Real>::quiet_NaN() : 1;
      default: return 1e6 + at % 5;
    }
  });
  check_fast({reduce("logsumexp", x, {1})});
  check_fast({softmax(x, {1})});
}

TEST_CASE("a mean and the squares about it are found together", "[passes]") {
  const std::int64_t length = 270'001;
  const Expr x = input(float32, {4, length}, [&](std::int64_t i) -> Real {
    const std::int64_t at = i % length;
    return std::array<Real, 4>{Real(at % 9), Real(64 + at % 3), 2, at == 77 ? infinity : 1}[i / length];
  });
  Random random;
  const Expr weight = random.reals(float32, {length});
  check_fast({layer_norm(x, {1}, weight, weight)});
  check_fast({x + 1, rms_norm(x + 1, {1}, weight)}, Mode::jit);
}

TEST_CASE("equal elements have no variance, however a turn groups them", "[passes]") {
  on_each_fast_device([](const Place& place) {
    const Tensor x = floats(std::vector<float>(3001 * 68, 1234.567F), {3001, 68}, place);
    CHECK(values_of(var(x, 0)) == Values(68, 0));
    CHECK(values_of(var(x, 1)) == Values(3001, 0));
    CHECK(values_of(var(x)) == Values{0});
  });
}

TEST_CASE("rows that no vector fits are folded into wider ones", "[passes]") {
  const auto [shape, axes] = GENERATE(table<Ints, Ints>({{{1'400'003, 3}, {0}}, {{20'011, 16, 14}, {0, 2}}}));
  const Expr x = Random().integers(int8, shape, -9, 9);
  const Exprs outputs{reduce("sum", x, axes), reduce("argmax", x, axes)};
  check_fast(outputs);
  if (!plans_for("sm_90")) return;
  const sn::Explanation plan = sn::explain(build(outputs, sn::Device::cpu()), {.target = "sm_90"});
  CHECK(std::ranges::any_of(plan.kernels, [](const sn::KernelReport& kernel) {
    return !kernel.cuts.empty() && kernel.cuts.back().starts_with("no vector fits");
  }));
}

}  // namespace
}  // namespace test
