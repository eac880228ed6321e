// Reductions over every kind of axis set, with shapes that reach each schedule.
#include "test/support/check.hpp"

namespace test {
namespace {

// Whole numbers, so that the sum is exact and the extremes have ties.
Expr whole_numbers(const Ints& shape, DType dtype = float32, Layout layout = Layout::dense) {
  return Random(size_of(shape)).integers(dtype, shape, -9, 9, layout);
}

// One of each kind of state: a value, a value with its position, and moments.
void check_reduced(const Expr& x, const Ints& axes) {
  check({reduce("sum", x, axes), reduce("argmax", x, axes), reduce("var", x, axes)});
}

// Two reductions, one after the other, whose results go back to the elements that made them.
void check_read_back(const Expr& x, const Ints& axes) {
  const Expr shifted = x - reduce("min", x, axes, sn::keepdims);
  check({shifted + reduce("sum", shifted, axes, sn::keepdims), softmax(x, axes)});
}

void check_both(const Expr& x, const Ints& axes) {
  check_reduced(x, axes);
  check_read_back(x, axes);
}

TEST_CASE("a few rows of each length", "[reductions][rows]") {
  const std::int64_t length =
      GENERATE(1, 2, 3, 7, 10, 16, 33, 100, 768, 1000, 4096, 4099, 20000, 131072, 300001);
  check_both(whole_numbers({length < 100'000 ? 3 : 2, length}), {1});
}

TEST_CASE("many rows", "[reductions][rows]") {
  const Ints shape = GENERATE(Ints{9001, 3}, Ints{7001, 10}, Ints{2048, 16}, Ints{1031, 100}, Ints{270, 768});
  check_both(whole_numbers(shape), {-1});
}

TEST_CASE("rows of narrow floats", "[reductions][rows]") {
  const Ints shape = GENERATE(Ints{33, 4096}, Ints{1, 131072}, Ints{301, 33});
  check_both(whole_numbers(shape, bfloat16), {-1});
}

TEST_CASE("rows of odd length, which start at every alignment", "[reductions][rows]") {
  const DType dtype = GENERATE(uint8, bfloat16, float32);
  const Expr x = Random().integers(dtype, {19, GENERATE(501, 2049)}, 0, 3);
  check({reduce("sum", x, {1}), reduce("argmax", x, {1}), x - reshape(reduce("max", x, {1}), {19, 1})});
}

TEST_CASE("columns", "[reductions][columns]") {
  const Ints shape =
      GENERATE(Ints{2, 5000}, Ints{7, 3}, Ints{100, 1003}, Ints{1025, 256}, Ints{4099, 33}, Ints{50001, 3});
  check_both(whole_numbers(shape), {0});
}

TEST_CASE("middle and non-adjacent axes", "[reductions][columns]") {
  check_both(whole_numbers({5, 301, 19}), {1});
  check_both(whole_numbers({40, 6, 500}), {0, 2});
  check_both(whole_numbers({3, 9, 4, 35}), {-3, 3});
  check_reduced(whole_numbers({300, 5, 2}), {1});
  check_reduced(whole_numbers({7, 3, 11, 20}), {0, 2});
  check_reduced(whole_numbers({6, 17, 21}), {1, 2});
}

TEST_CASE("whole tensors", "[reductions][columns]") {
  const Ints shape = GENERATE(Ints{5}, Ints{31, 33}, Ints{3, 70, 1001});
  check_both(whole_numbers(shape), {});
}

TEST_CASE("rows and columns of one tensor together", "[reductions][columns]") {
  const Ints shape = GENERATE(Ints{9, 20}, Ints{300, 520});
  const Expr x = whole_numbers(shape);
  const Expr centred = x - reduce("max", x, {1}, sn::keepdims);
  check({centred, reduce("sum", centred, {0}), reduce("sum", x, {0}), reduce("min", reduce("sum", x, {1}))});
}

TEST_CASE("a reduction of a reduction over a broadcast", "[reductions][columns]") {
  const Expr difference = whole_numbers({501, 1, 8}) - whole_numbers({32, 8});
  check({reduce("argmin", reduce("sum", difference * difference, {-1}), {-1})});
}

TEST_CASE("inputs in each layout", "[reductions][layouts]") {
  const Layout layout =
      GENERATE(Layout::transposed, Layout::strided, Layout::flipped, Layout::broadcast, Layout::unaligned);
  const Expr x = whole_numbers({45, 1024}, float32, layout);
  check_both(x, {1});
  check_reduced(x, {0});
  // Positions count in row-major order, whatever the order in memory.
  check({reduce("argmin", x), reduce("sum", x)});
}

TEST_CASE("a lone extreme is found wherever it lies", "[reductions][layouts]") {
  const std::int64_t length = GENERATE(37, 40001);
  const Ints places{0, 1, 16, length / 2, length - 2, length - 1};
  const auto value = [&](std::int64_t i) { return i % length == places[i / length] ? -1 : -2; };
  for (const Layout layout : {Layout::dense, Layout::transposed}) {
    const Expr x = input(float32, {std::ssize(places), length}, value, layout);
    check({reduce("max", x, {1}), reduce("argmax", x, {1}), reduce("any", x + 2, {1}),
           reduce("all", x + 1, {1}), reduce("prod", 2 * x + 5, {1})});
  }
}

TEST_CASE("every reduction of every dtype", "[reductions][dtypes]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  const std::vector<Real> special = special_values(dtype);
  Random random;
  // Each row has one special value among small ones.
  constexpr std::int64_t length = 41;
  const Expr x = input(dtype, {std::ssize(special), length}, [&](std::int64_t i) -> Real {
    const std::int64_t row = i / length;
    return i % length == row * 7 % length ? special[row] : random.pick(std::array{1, 1, 1, 2, -1});
  });
  for (const std::int64_t axis : {1, 0}) {
    Exprs outputs;
    const Expr source = axis == 1 ? x : input(dtype, {length, std::ssize(special)}, [&](std::int64_t i) {
      return x.array().elements[i % special.size() * length + i / special.size()].low;
    });
    for (const std::string_view name : reduction_names(dtype))
      outputs.push_back(reduce(name, source, {axis}));
    check(outputs);
  }
}

TEST_CASE("rows that are all one limit of their dtype", "[reductions][dtypes]") {
  Exprs outputs;
  for (const DType dtype : {int8, uint32, int64, float32}) {
    const Format& format = format_of(dtype);
    const Expr x =
        input(dtype, {2, 19}, [&](std::int64_t i) { return i < 19 ? format.lowest : format.highest; });
    for (const std::string_view name : {"min", "max", "argmin", "argmax"})
      outputs.push_back(reduce(name, x, {1}));
  }
  check(outputs);
}

TEST_CASE("the options of a reduction", "[reductions][dtypes]") {
  const Expr bytes = Random().integers(int8, {4, 50}, -128, 127);
  const Expr x = Random().reals(float32, {4, 50});
  check({reduce("sum", bytes, {1}, {.dtype = int8}), reduce("sum", bytes, {1}, {.dtype = float32}),
         reduce("mean", bytes, {1}, {.keepdims = true, .dtype = float64}),
         reduce("var", bytes, {1}, {.dtype = float32}), reduce("sum", x, {1}, {.dtype = int32}),
         reduce("sum", x, {1}, {.dtype = float64}), reduce("max", x, {1}, {.dtype = int16}),
         reduce("argmax", x, {1}, {.keepdims = true, .dtype = int32}),
         reduce("any", x, {1}, {.dtype = uint8}), reduce("var", x, {1}, {.ddof = 1}),
         reduce("std", x, {1}, {.ddof = 1.5, .keepdims = true}), reduce("var", x, {1}, {.ddof = 50})});
}

TEST_CASE("softmax and the norms", "[reductions][dtypes]") {
  const DType dtype = GENERATE(from_range(float_dtypes));
  Random random;
  const Expr x = random.reals(dtype, {5, 3, 200});
  const Expr weight = random.reals(dtype, {200});
  const Expr bias = random.reals(dtype, {200});
  check(
      {softmax(x, {-1}), log_softmax(x, {-1}), layer_norm(x, {-1}, weight, bias), rms_norm(x, {-1}, weight)});
  if (dtype == float32)
    check({log_softmax(x, {0}), layer_norm(x, {1, 2}, weight, bias), rms_norm(x, {1}, weight)});
}

TEST_CASE("the norms take an epsilon, and need no weight", "[reductions][dtypes]") {
  on_each_device([](const Place& place) {
    const auto near = [](const sn::Tensor& x, Real expected) {
      return std::abs(values_of(x)[1] - expected) < 1e-6;
    };
    CHECK(near(sn::layer_norm(floats({1, 7}, place), -1, {.eps = 16}), 0.6));
    CHECK(near(sn::rms_norm(floats({1, 7}, place), -1, {.eps = 75}), 0.7));
  });
}

TEST_CASE("empty and 0-d tensors", "[reductions][dtypes]") {
  const Expr no_columns = whole_numbers({3, 0});
  const Expr scalar = whole_numbers({});
  Exprs outputs{reduce("max", no_columns, {0}), reduce("argmin", no_columns, {0}), reduce("sum", no_columns)};
  for (const std::string_view name : {"sum", "prod", "mean", "var", "logsumexp", "any", "all"})
    outputs.push_back(reduce(name, no_columns, {1}));
  for (const std::string_view name : reduction_names(float32)) outputs.push_back(reduce(name, scalar));
  check(outputs);
}

TEST_CASE("many reductions down columns fit in a GPU block's shared memory", "[reductions][layouts]") {
  const Expr x = Random().reals(GENERATE(float32, float64), {600, 512});
  Exprs outputs;
  for (int k = 1; k <= 16; ++k) outputs.push_back(reduce(k % 2 == 0 ? "var" : "sum", x * k, {0}));
  check(outputs);
}

TEST_CASE("results have the same bits for any number of threads", "[reductions][layouts]") {
  const Ints shape = GENERATE(Ints{2, 200'003}, Ints{3001, 130});
  const Expr x = Random().reals(float32, shape);
  const Exprs outputs{reduce("sum", x), reduce("var", x, {0}), reduce("logsumexp", x, {1})};
  on_each_device([&](const Place& place) { check_repeatable(place, outputs); });
}

}  // namespace
}  // namespace test
