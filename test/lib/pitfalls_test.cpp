// Small programs on which fusing compilers have given wrong answers.
#include "test/support/check.hpp"

#include <cmath>
#include <map>

namespace test {
namespace {

// Random values, with some replaced. Keys are row-major positions.
Expr sprinkled(const Ints& shape, const std::map<std::int64_t, Real>& replaced) {
  Random random(replaced.size());
  return input(float32, shape, [&](std::int64_t i) {
    return replaced.contains(i) ? replaced.at(i) : random.between(-2000, 2000) / 1024.0L;
  });
}

TEST_CASE("arithmetic on arange keeps 64 bits and rounds down", "[pitfalls]") {
  const Expr i = arange(0, 21);
  check({i * 700'000'001, map("floor_divide", {i - 10, 4}), (3 - 2 * i) % 21, astype(i * 13, int8),
         arange(9, -12, -1) % 5});
}

TEST_CASE("NaN wins a maximum, a minimum and a clip from any position", "[pitfalls]") {
  const Expr x = sprinkled({4, 37}, {{0, nan}, {37 + 17, nan}, {3 * 37 - 1, nan}});
  const Expr y = sprinkled({4, 37}, {{3 * 37 + 5, nan}});
  check({map("maximum", {x, y}), map("minimum", {y, x}), clip(x, -0.5, 0.5), map("relu", {x}),
         reduce("max", x, {1}), reduce("min", x, {1})});
}

TEST_CASE("argmax and argmin give the first NaN, even after an infinity", "[pitfalls]") {
  const Expr x = 2 * sprinkled({4, 45}, {{0, nan}, {47, inf}, {48, -inf}, {89, nan}, {109, nan}, {123, nan}});
  check({reduce("argmax", x, {1}), reduce("argmin", x, {1})});
}

TEST_CASE("ties go to the lowest position, in infinite rows too", "[pitfalls]") {
  Random random;
  const Expr x = input(float32, {6, 1500}, [&](std::int64_t i) -> Real {
    if (i >= 4 * 1500) return i < 5 * 1500 ? -inf : inf;
    return i % 1500 < 13 ? 1 : random.between(0, 2);
  });
  check({reduce("argmax", x, {1}), reduce("argmin", x, {1}), reduce("argmax", x, {0}), reduce("argmax", x)});
}

TEST_CASE("a masked prefix does not harm softmax, and a masked row gives NaN", "[pitfalls]") {
  const Expr masked_up_to = input(int64, {4, 1}, {300, 299, 170, 0});
  const Expr x = where(arange(0, 300) < masked_up_to, -inf, Random().reals(float32, {4, 300}));
  check({softmax(x, {1}), reduce("logsumexp", x, {1})});
}

TEST_CASE("a scaled logit less the row's maximum can be exactly zero", "[pitfalls]") {
  const Expr x = Random().reals(float32, {9, 23}, -3e13, 3e13) * 0.37;
  check({softmax(x, {1}), exp(x - reduce("max", x, {1}, sn::keepdims))});
}

TEST_CASE("reducing nothing gives the identity, and empty results keep their shapes", "[pitfalls]") {
  const Expr x = exp(Random().reals(float32, {5, 0}));
  check({reduce("sum", x, {1}) + Random().reals(float32, {5}), reduce("prod", x, {1}), reduce("mean", x, {1}),
         reduce("all", x > 0, {1}), reduce("any", x > 0, {1}), reduce("sum", x, {0}), x + 1});
}

TEST_CASE("the stride of an axis of extent 1 is never used", "[pitfalls]") {
  const Expr a = strided_input(float32, {1.5, -2, 3, 0.25, 5, -6}, {6, 1}, {1, 977});
  const Expr b = Random().reals(float32, {1, 9});
  check({a * 2, b - 1, a + b, reduce("sum", a, {1}), softmax(a, {1}), reduce("argmax", b, {0})});
}

TEST_CASE("a 0-d tensor broadcasts, reduces over axis 0 or -1, and stays 0-d", "[pitfalls]") {
  const Expr s = input(float32, {}, Values{-1.75});
  const Expr x = Random().reals(float32, {3, 5});
  const auto over = [&](std::string_view name, std::int64_t axis) { return reduce(name, s, {axis}); };
  check({over("mean", 0), over("max", -1) + reduce("sum", x), reduce("argmax", s), x / s, exp(s)});
}

TEST_CASE("an integer wraps at its own width before it is widened or compared", "[pitfalls]") {
  const Expr a = input(int32, {35}, {0x7fffffff, -0x1p31, 0x1p30, -5, 9e8});
  const Expr u = astype(arange(0, 256, 5), uint8);
  check({astype(a * 3, int64), a + 1 > a, astype(abs(a), int64), u - 200 < 100,
         map("floor_divide", {u + u, 2})});
}

TEST_CASE("integer division rounds as its name says, for each sign", "[pitfalls]") {
  const Expr a = input(int64, {9, 1}, {-9, -8, -1, 0, 1, 8, 9, 0x1p53L + 1, -0x1p53L - 1});
  const Expr b = input(int64, {-4, -3, -1, 1, 3, 4});
  check({map("floor_divide", {a, b}), a % b, map("fmod", {a, b}), map("trunc_divide", {a, b}),
         map("floor_divide", {a, 4}), a % -4});
}

TEST_CASE("mixed dtypes give PyTorch's dtypes and values", "[pitfalls]") {
  const Expr i8 = Random().integers(int8, {19}, -120, 120);
  const Expr u8 = Random().integers(uint8, {19}, 10, 250);
  const Expr half = Random().integers(float16, {19}, 0, 18);
  const Expr quarter = input(float64, {}, Values{0.25});
  const Expr flag = i8 > 0;
  check({i8 + u8, i8 * 0.5, i8 / 2, i8 * quarter, half * quarter, half + i8, flag + flag, flag + 1,
         reduce("sum", u8)});
}

TEST_CASE("a cast to a narrow float rounds even if it is widened at once", "[pitfalls]") {
  const Expr x = sprinkled(
      {43}, {{0, 2049}, {1, 2051}, {2, 257}, {3, 259}, {4, 65519}, {5, 65520}, {6, -1e5}, {7, nan}});
  check(
      {(x - astype(astype(x, float16), float32)) * 4096, (x - astype(astype(x, bfloat16), float32)) * 4096});
}

TEST_CASE("any byte but zero is true, and counts as one", "[pitfalls]") {
  const auto as_bool = [](const Expr& bytes) -> Expr {
    const auto reborrow = [bytes](const Tensors&, sn::Device device) {
      const auto owner = std::make_shared<sn::Tensor>(build({bytes}, device)[0]);
      return sn::borrow(owner->data(), bool_, owner->shape(), {.device = device, .owner = owner});
    };
    return {astype(bytes, bool_).array(), {"bytes as bool", {}, reborrow, true}};
  };
  const Expr p = as_bool(input(uint8, {35}, {0, 2, 1, 128, 255, 0, 4}));
  const Expr q = as_bool(input(uint8, {35}, {8, 1, 0, 64, 3}));
  check({astype(p, float32), reduce("sum", p), map("!", {p}), map("&&", {p, q}), map("==", {p, q}),
         map("&", {p, q}), map("^", {p, q}), map("~", {p}), where(p, 3, 4), reduce("argmax", q)});
}

TEST_CASE("inputs of one shape may have different strides, zero among them", "[pitfalls]") {
  const auto strided = [](const Ints& strides) {
    Values stored(120);
    for (std::size_t i = 0; i < stored.size(); ++i) stored[i] = std::sin(i + strides[0]);
    return strided_input(float32, stored, {6, 20}, strides);
  };
  const Expr row = strided({0, 1});
  const Expr column = strided({1, 0});
  check(
      {strided({20, 1}) * row + column - strided({0, 0}), map("cos", {row}), reduce("sum", column * 2, {1})});
}

TEST_CASE("rows may overlap in an input, and do not in a result", "[pitfalls]") {
  Values signal(70);
  for (std::size_t i = 0; i < signal.size(); ++i) signal[i] = std::sin(i);
  const Expr windows = strided_input(float32, signal, {19, 16}, {3, 1});
  const Expr weighted = windows * Random().reals(float32, {16});
  check({weighted, reduce("sum", weighted, {1}), reduce("max", windows, {0})});
}

TEST_CASE("a dense input may start at any element", "[pitfalls]") {
  const auto starting_at = [](DType dtype, std::int64_t first) {
    return reshape(slice(Random().integers(dtype, {1024 + first}, -9, 9), 0, first), {8, 128});
  };
  const Expr y = starting_at(float32, 1) + astype(starting_at(float16, 3), float32) * starting_at(uint8, 5);
  check({y, reduce("max", y, {1})});
}

TEST_CASE("lanes past the end of a row neither divide by zero nor enter a reduction", "[pitfalls]") {
  Random random;
  const Expr a = random.integers(int32, {3, 19}, -99, 99);
  const Expr b = random.integers(int32, {19}, 1, 8);
  const Expr x = random.reals(float32, {3, 19}, 0.5, 1.5);
  check({map("floor_divide", {a, b}), a % b, reduce("max", -x, {1}), reduce("min", x, {1}),
         reduce("prod", x, {1}), reduce("sum", exp(x), {1}), reduce("all", x > 0, {1})});
}

TEST_CASE("variance survives a large mean, and is zero for a constant row", "[pitfalls]") {
  Random random;
  const Expr x = input(float32, {5, 256}, [&](std::int64_t i) {
    return i < 1024 ? 1024 + random.between(-8, 8) / 4.0 : 1000.25;
  });
  check({reduce("var", x, {1}, {.ddof = 1}), reduce("std", x, {1})});
}

TEST_CASE("a sum of millions of float32 terms does not drift", "[pitfalls]") {
  const std::vector<float> tenths(4'200'003, 0.1F);
  on_each_place([&](const Place& place) {
    const sn::Tensor x = floats(tenths, place);
    const auto error = [](const sn::Tensor& result, double exact) {
      return std::abs(values_of(result)[0] / exact - 1);
    };
    CHECK(error(sn::sum(x), 4'200'003 * double{0.1F}) < 1e-5);
    CHECK(error(sn::mean(x * 7), 0.1F * 7) < 1e-5);
    CHECK(error(sn::sum(sn::reshape(x, {-1, 3}), 0), 1'400'001 * double{0.1F}) < 1e-5);
  });
}

TEST_CASE("work before a pad or concat stays in its piece, and work after it reaches the fill",
          "[pitfalls]") {
  const Expr a = Random().reals(float32, {3, 13}, 1, 2);
  const Expr b = Random().reals(float32, {3, 6}, 1, 2);
  const Expr padded = pad(exp(a), {{0, 0}, {2, 3}}, -1.0);
  const Expr joined = concat({log(a), 1 / b, slice(a, 1, 0, 1)}, 1);
  check({padded * 2, reduce("sum", padded, {1}), joined + 1, reduce("min", joined, {1})});
}

TEST_CASE("reshape follows logical order, and a value may be used in two layouts", "[pitfalls]") {
  const Expr y = reshape(transpose(Random().reals(float32, {3, 5, 6}) + 1, {2, 0, 1}), {10, 9});
  const Expr square = Random().reals(float32, {7, 7}) * 2;
  check({y * 2, reduce("sum", y, {1}), transpose(square) - square});
}

TEST_CASE("axes may be apart, unordered or negative", "[pitfalls]") {
  const Expr x = Random().reals(float32, {3, 4, 5, 2, 7});
  check({x - reduce("mean", x, {0, 2, 4}, sn::keepdims), reduce("sum", x, {3, 1}), reduce("max", x, {-1, 0}),
         reduce("min", x, {1, 2, 3, 4})});
}

TEST_CASE("zero keeps its sign", "[pitfalls]") {
  const Expr x = input(float32, {35}, {0.0, -0.0, -0.25, 0.25, -2.5});
  check({1 / (x + 0.0), 1 / -x, 1 / (0.0 - x), 1 / abs(x), 1 / map("ceil", {x}), 1 / map("round", {x})});
}

TEST_CASE("pow follows C at its edges", "[pitfalls]") {
  const Expr x = input(float32, {9, 1}, {-3, -1, -0.0, 0, 0.5, 1, inf, -inf, nan});
  const Expr y = input(float32, {-3, -2, 0, 1.5, 2, 3, inf, -inf, nan});
  check({map("pow", {x, y}), map("pow", {x, 3}), map("pow", {x, 0}), map("pow", {x, -2})});
}

TEST_CASE("sin and cos hold for huge arguments", "[pitfalls]") {
  const Expr x = input(float32, {44},
                       [](std::int64_t i) { return (i % 2 == 0 ? 1.3 : -1.3) * std::pow(100.0, i / 2 - 1); });
  check({map("sin", {x}), map("cos", {x})});
}

TEST_CASE("activations saturate without NaN", "[pitfalls]") {
  Values values;
  for (int eighths = 56; eighths <= 96; ++eighths) values.push_back(eighths / 8.0);
  values.insert(values.end(), {45, 89, 105, 1e4, 1e15, 1e30});
  const Expr magnitudes = input(float32, values);
  const Expr x = concat({magnitudes, -magnitudes}, 0);
  check({map("tanh", {x}), map("sigmoid", {x}), map("gelu", {x}), map("gelu_tanh", {x}), map("silu", {x})});
  on_each_place([&](const Place& place) {
    for (const Real y : values_of(sn::tanh(build({x}, place.device)[0]))) CHECK(std::abs(y) <= 1);
  });
}

TEST_CASE("nothing is simplified as if it were finite", "[pitfalls]") {
  const Expr x = input(float32, {36}, {nan, inf, -inf, 0, 2, -3});
  check({x * 0, x - x, x / x, map("==", {x, x}), map("~", {x < 1}), x * (x > 0)});
}

TEST_CASE("an infinity to the lowest integer power is zero", "[pitfalls]") {
  check({map("pow", {input(float32, {2}, {inf, -inf}), input(int64, {2}, {-0x1p63L})})});
}

TEST_CASE("a norm's bias may meet a product that overflows", "[pitfalls]") {
  const Expr x = input(float32, {16}, [](std::int64_t k) { return k == 0 ? 1 : 0; });
  check({layer_norm(x, {0}, input(float32, {16}, {0x1p127L}), input(float32, {16}, {-inf}))});
}

}  // namespace
}  // namespace test
