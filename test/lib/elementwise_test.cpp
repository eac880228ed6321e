// Every elementwise operator on every dtype that it takes, and how dtypes promote.
#include "test/support/check.hpp"

#include <algorithm>

namespace test {
namespace {

Expr column(const Expr& x) { return reshape(x, {-1, 1}); }

std::vector<Real> without_zeros(std::vector<Real> values) {
  std::erase(values, 0);
  return values;
}

bool divides(std::string_view name) {
  return name == "%" || name == "remainder" || name == "fmod" || name.ends_with("_divide");
}

sn::Tensor vector_of(DType dtype) { return sn::empty({3}, dtype); }
sn::Tensor scalar_of(DType dtype) { return sn::empty({}, dtype); }

TEST_CASE("unary operators on special values", "[unary]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  // Longer than any vector and a multiple of none, so that values meet both the body and the tail.
  const Expr x = input(dtype, {131}, special_values(dtype));
  Exprs outputs;
  for (const std::string_view name : operator_names(1))
    if (accepts(name, {x})) outputs.push_back(map(name, {x}));
  check(outputs);
}

TEST_CASE("binary operators on every pair of special values", "[binary]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  const std::vector<Real> values = special_values(dtype);
  const std::vector<Real> divisors = is_float(dtype) ? values : without_zeros(values);
  const Ints shape{std::ssize(values) * std::ssize(values)};
  const Expr a = input(dtype, shape, [&](std::int64_t i) { return values[i / values.size()]; });
  const Expr b = input(dtype, shape, values);
  const Expr divisor = input(dtype, shape, divisors);
  Exprs outputs{where(a > b, a, b)};
  for (const std::string_view name : operator_names(2))
    if (accepts(name, {a, b})) outputs.push_back(map(name, {a, divides(name) ? divisor : b}));
  check(outputs);
}

TEST_CASE("binary operators with a number on either side", "[binary]") {
  const DType dtype = GENERATE(int8, uint32, int64, bfloat16, float32);
  const Expr x = input(dtype, without_zeros(special_values(dtype)));
  Exprs outputs;
  for (const std::string_view name : operator_names(2))
    if (accepts(name, {x, 3})) outputs.insert(outputs.end(), {map(name, {x, 3}), map(name, {7, x})});
  check(outputs);
}

TEST_CASE("numbers that invite a shortcut give the plain answer", "[binary]") {
  const DType dtype = GENERATE(int32, int64, float32, float64);
  const Expr x = input(dtype, special_values(dtype));
  Exprs outputs;
  for (const int number : {0, 1, -1, 2, 4})
    for (const std::string_view name :
         {"+", "-", "*", "/", "%", "floor_divide", "trunc_divide", "pow", "maximum"}) {
      const bool refused = !is_float(dtype) && (name == "pow" ? number < 0 : number == 0 && divides(name));
      if (!refused) outputs.push_back(map(name, {x, number}));
    }
  outputs.insert(outputs.end(), {0 - x, 1 / x, x / 3, x / 0.1, x + -0.0, -(-x), x * 0.1 * 10, x + 1e8 - 1e8});
  check(outputs);
}

TEST_CASE("astype converts between every pair of dtypes", "[unary]") {
  const DType from = GENERATE(from_range(all_dtypes));
  std::vector<Real> values = special_values(from);
  std::ranges::copy(conversion_edges(), std::back_inserter(values));
  const Expr x = input(from, values);
  Exprs outputs;
  for (const DType to : all_dtypes) {
    outputs.push_back(astype(x, to));
    const bool same_size = format_of(to).bytes == format_of(from).bytes;
    if (same_size && to != bool_ && from != bool_) outputs.push_back(bitcast(x, to));
  }
  check(outputs);
}

TEST_CASE("a false that is converted and negated is a negative zero", "[unary]") {
  const DType dtype = GENERATE(float32, float64);
  const Expr is_large = input(float32, {64, 17}, {1, 5, 9}) > 3, all = scan("cummin", is_large, 0) * is_large;
  const Expr converted = astype(astype(all, GENERATE(bool_, uint8, int32, int64)), dtype);
  check({all, -converted});
  check({all, converted * -1});
}

TEST_CASE("a float16 may take its sign from a double", "[unary]") {
  const Expr sign = astype(input(float64, {}, {-2.5}), float32);
  check({astype(map("copysign", {input(float32, {}, {1.5}), sign}), float16)});
}

TEST_CASE("clip and where broadcast and promote", "[binary]") {
  const Expr x = input(float32, special_values(float32));
  const Expr bounds = column(input(float32, {-1, 0.5, 3, nan, -inf}));
  const Expr small = input(int8, x.shape(), special_values(int8));
  check({clip(x, bounds, 2), clip(x, -2, bounds), clip(small, -3, 5), clip(small, -2.5, 2.5),
         where(x > bounds, small, x), where(x > 0, 1, 0), where(x > 0, 1.5, small),
         where(bounds > 0, true, x < 1)});

  on_each_device([](const Place& place) {
    const sn::Tensor y = floats({-2, 0.5, 2}, place);
    CHECK(values_of(sn::clip(y, 0, std::nullopt)) == Values{0, 0.5, 2});
    CHECK(values_of(sn::clip(y, std::nullopt, 1)) == Values{-2, 0.5, 1});
  });
}

TEST_CASE("operands of different dtypes are converted before the operator", "[unary]") {
  const DType left = GENERATE(bool_, uint8, int32, float16, float32);
  const Expr a = column(input(left, special_values(left)));
  Exprs outputs;
  for (const DType right : all_dtypes) {
    const Expr b = input(right, {47}, special_values(right));
    outputs.insert(outputs.end(), {a + b, a / b, a < b, map("==", {a, b})});
  }
  check(outputs);
}

TEST_CASE("fused narrow floats keep float32 precision until a cast, a comparison or a store", "[unary]") {
  on_each_place([](const Place& place) {
    for (const DType dtype : {float16, bfloat16}) {
      CAPTURE(dtype);
      const sn::Tensor big = build({input(dtype, {4096, 8192})}, place.device)[0];
      const sn::Tensor bigger = big + 1;
      const Tensors outputs{bigger - big, sn::astype(bigger, dtype) - big, bigger == big, big * big / big};
      sn::eval(outputs);
      CHECK(values_of(outputs[0]) == Values{1, 1});
      CHECK(values_of(outputs[1]) == Values{0, 0});
      CHECK(values_of(outputs[2]) == Values{1, 1});
      CHECK(values_of(outputs[3]) == Values{4096, 8192});
    }
  });
}

TEST_CASE("a product is rounded before it is added", "[unary]") {
  Random random;
  for (const DType dtype : {float32, float64}) {
    const Expr a = random.reals(dtype, {1001});
    const Expr b = random.reals(dtype, {1001});
    const Expr c = random.reals(dtype, {1001});
    check({a * b + c, c - a * b, a * b - b * c});
  }
}

TEST_CASE("promotion follows PyTorch's table", "[unary]") {
  constexpr std::array dtypes{bool_, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64};
  constexpr DType table[10][10]{
      {bool_, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64},
      {uint8, uint8, int16, int16, int32, int64, float16, bfloat16, float32, float64},
      {int8, int16, int8, int16, int32, int64, float16, bfloat16, float32, float64},
      {int16, int16, int16, int16, int32, int64, float16, bfloat16, float32, float64},
      {int32, int32, int32, int32, int32, int64, float16, bfloat16, float32, float64},
      {int64, int64, int64, int64, int64, int64, float16, bfloat16, float32, float64},
      {float16, float16, float16, float16, float16, float16, float16, float32, float32, float64},
      {bfloat16, bfloat16, bfloat16, bfloat16, bfloat16, bfloat16, float32, bfloat16, float32, float64},
      {float32, float32, float32, float32, float32, float32, float32, float32, float32, float64},
      {float64, float64, float64, float64, float64, float64, float64, float64, float64, float64},
  };
  for (std::size_t i = 0; i < dtypes.size(); ++i)
    for (std::size_t j = 0; j < dtypes.size(); ++j) {
      CAPTURE(dtypes[i], dtypes[j]);
      CHECK((vector_of(dtypes[i]) + vector_of(dtypes[j])).dtype() == table[i][j]);
      CHECK((scalar_of(dtypes[i]) + scalar_of(dtypes[j])).dtype() == table[i][j]);
      CHECK(promote(dtypes[i], dtypes[j]) == table[i][j]);
    }
  // PyTorch refuses these.
  CHECK((vector_of(uint16) + vector_of(int8)).dtype() == int32);
  CHECK((vector_of(uint32) + vector_of(int32)).dtype() == int64);
}

TEST_CASE("numbers and 0-d tensors raise the category of a result but not its width", "[unary]") {
  CHECK((vector_of(float16) + scalar_of(float64)).dtype() == float16);
  CHECK((vector_of(int32) + scalar_of(float64)).dtype() == float64);
  CHECK((vector_of(int32) * 2.5).dtype() == float32);
  CHECK((vector_of(bool_) + 1).dtype() == int64);
  CHECK((scalar_of(float16) * 2.5).dtype() == float16);
  CHECK((vector_of(int8) * (sn::Tensor(2) + 3)).dtype() == int8);

  Exprs tensors;
  for (const DType dtype : all_dtypes)
    tensors.insert(tensors.end(), {input(dtype, {2}, Values{1}), input(dtype, {}, Values{1})});
  Exprs others = tensors;
  others.insert(others.end(), {true, 1, 1.5});
  for (const Expr& a : tensors)
    for (const Expr& b : others) {
      CAPTURE(a.dtype(), a.ndim(), b.dtype(), b.ndim(), b.array().weak);
      const Tensors operands = build({a, b}, sn::Device::cpu());
      CHECK((operands[0] * operands[1]).dtype() == result_type({a, b}));
      CHECK((operands[1] * operands[0]).dtype() == result_type({a, b}));
    }
}

}  // namespace
}  // namespace test
