// Making tensors, reading them, and rearranging their elements.
#include "test/support/check.hpp"

#include <sstream>

namespace test {
namespace {

Expr counting(const Ints& shape, Layout layout = Layout::dense) {
  return input(float32, shape, [](std::int64_t i) { return i; }, layout);
}

// Each view as it is read back, and as a kernel reads it.
void check_views(const Exprs& views) {
  Exprs outputs = views;
  for (const Expr& view : views) outputs.push_back(view * 2);
  check(outputs);
}

template <class T>
std::string printed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

TEST_CASE("strided views of memory and of computed values", "[views]") {
  const Layout layout = GENERATE(Layout::dense, Layout::transposed, Layout::flipped);
  const Expr stored = counting({4, 6, 5}, layout);
  const Expr x = layout == Layout::flipped ? stored + 1 : stored;
  check_views({reshape(x, {24, 5}), reshape(x, {2, -1, 3}), transpose(x), transpose(x, {1, -1, 0}),
               reshape(transpose(x, {1, 0, 2}), {8, 15}), broadcast_to(slice(x, 1, 2, 3), {2, 4, 7, 5}),
               flip(x, -1), flip(flip(x, 0), 1), slice(slice(x, 1, 1, {}, 2), 2, {}, {}, -2)});
}

TEST_CASE("slice takes Python's bounds", "[views]") {
  const Expr x = counting({7});
  const std::vector<std::optional<std::int64_t>> ends{std::nullopt, -100, -7, -2, 0, 1, 6, 7, 100};
  Exprs slices;
  for (const auto start : ends)
    for (const auto stop : ends)
      for (const int step : {1, 2, 9, -1, -3}) slices.push_back(slice(x, 0, start, stop, step));
  check(slices);

  const sn::Tensor digits = sn::tensor({0, 1, 2, 3, 4, 5, 6});
  CHECK(values_of(sn::slice(digits, 0, -2, 0, -2)) == Values{5, 3, 1});
  CHECK(values_of(sn::slice(digits, 0, 1, 100, 3)) == Values{1, 4});
}

TEST_CASE("views that only change the shape", "[views]") {
  const sn::Tensor x = sn::tensor({0, 1, 2, 3, 4, 5}, {1, 2, 1, 3});
  CHECK(sn::squeeze(x).shape() == sn::Shape{2, 3});
  CHECK(sn::squeeze(x, -2).shape() == sn::Shape{1, 2, 3});
  CHECK(sn::expand_dims(sn::squeeze(x), {0, -1}).shape() == sn::Shape{1, 2, 3, 1});
  CHECK(values_of(sn::expand_dims(sn::transpose(sn::squeeze(x)), 1)) == Values{0, 3, 1, 4, 2, 5});
  CHECK(values_of(sn::flip(x)) == Values{5, 4, 3, 2, 1, 0});
  CHECK(sn::reshape(sn::tensor({7}), {}).ndim() == 0);
  CHECK(sn::reshape(sn::empty({0, 4}), {2, 0, 9}).size() == 0);
}

TEST_CASE("split cuts into sections or at indices", "[views]") {
  const sn::Tensor x = sn::tensor({0, 1, 2, 3, 4, 5, 6, 7}, {2, 4});
  const Tensors halves = sn::split(x, 2, -1);
  REQUIRE(halves.size() == 2);
  CHECK(values_of(halves[1]) == Values{2, 3, 6, 7});

  const Tensors parts = sn::split(x, {1, 1, 9}, 1);
  REQUIRE(parts.size() == 4);
  CHECK(values_of(parts[0]) == Values{0, 4});
  CHECK(parts[1].shape() == sn::Shape{2, 0});
  CHECK(values_of(parts[2]) == Values{1, 2, 3, 5, 6, 7});
  CHECK(parts[3].shape() == sn::Shape{2, 0});
  CHECK(sn::split(x, {2}, 1).size() == 2);
}

TEST_CASE("concat, stack and tile", "[views]") {
  Random random;
  const Expr a = counting({5, 19});
  const Expr b = random.integers(int16, {5, 19}, -99, 99, Layout::transposed);
  const Expr none = counting({5, 0});
  check({concat({a, b}, 0), concat({a, none, -a, slice(b, 1, 3, 4)}, -1), concat({a}, 1),
         concat({concat({a, b}, 1), concat({b, a}, 1)}, 0), reshape(concat({a, b}, 1), {19, 10}),
         slice(concat({a, b, a}, 1), 1, 50, 5, -3), reduce("sum", concat({a, b}, 1), {0}),
         stack({a, b, a}, 0), stack({a, -a}, -1), stack({reduce("sum", a), reduce("max", a)}, 0),
         tile(a, {2}), tile(b, {2, 1, 3}), tile(a, {0, 2})});
}

TEST_CASE("pad adds and removes", "[views]") {
  const Expr x = counting({6, 21});
  check({pad(x, {{1, 2}, {3, 17}}), pad(x, {{0, 0}, {-2, -3}}), pad(x, {{-1, 2}, {4, -5}}, -inf),
         pad(x, {{-6, 2}, {0, 0}}, 7), pad(counting({0, 3}), {{1, 1}, {0, 1}}, 5),
         pad(pad(x, {{1, 1}, {1, 1}}, 1) * 2, {{1, 1}, {1, 1}}, 3),
         transpose(pad(x > 9, {{1, 0}, {0, 1}}, true)) + 1,
         reduce("max", pad(-x - 1, {{0, 1}, {2, 2}}, -50), {1})});
  CHECK(sn::pad(sn::empty({2, 3}), {{1, 2}}).shape() == sn::Shape{5, 6});
}

TEST_CASE("transposing copies of every element width", "[views]") {
  const DType dtype = GENERATE(int8, bfloat16, float32, int64);
  const Ints shape = GENERATE(Ints{67, 131}, Ints{256, 320}, Ints{3, 1001}, Ints{5, 33, 70});
  Random random;
  const Expr x = random.integers(dtype, shape, -60, 60);
  const Expr turned = shape.size() == 2 ? transpose(x) : transpose(x, {0, 2, 1});
  check({random.integers(dtype, turned.shape(), -60, 60) + turned});
}

TEST_CASE("operands in any two layouts", "[views]") {
  const Layout layout = GENERATE(from_range(all_layouts));
  Random random;
  const Expr x = random.reals(float32, {37, 70}, -3, 3, layout);
  Exprs outputs;
  for (const Layout other : all_layouts)
    outputs.push_back(x - random.integers(int16, {37, 70}, -9, 9, other));
  check(outputs);
}

TEST_CASE("every short length, and sixteen axes", "[views]") {
  for (const std::int64_t length : {1, 2, 15, 16, 17, 63, 65, 255, 70001})
    check({counting({length}) * 3 + 1});
  Ints shape(16, 2);
  shape[3] = shape[9] = 1;
  const Expr x = counting(shape);
  check({transpose(x) + 1, reduce("sum", x, {0, 2, 4, 6, 8, 10, 12, 14})});
}

TEST_CASE("results are dense, in the memory order of their inputs", "[views]") {
  on_each_device([](const Place& place) {
    const sn::Tensor x = floats({0, 1, 2, 3, 4, 5}, {2, 3}, place);
    CHECK((x + 1).strides() == sn::Strides{3, 1});
    CHECK((sn::transpose(x) + 1).strides() == sn::Strides{1, 3});
    CHECK((sn::slice(x, 1, {}, {}, -2) + 1).strides() == sn::Strides{2, 1});
    CHECK(sn::ascontiguousarray(x).data() == x.data());
    CHECK(sn::slice(x, 1, 1).data<float>() == x.data<float>() + 1);

    const sn::Tensor packed = sn::ascontiguousarray(sn::transpose(x));
    CHECK(packed.strides() == sn::Strides{2, 1});
    CHECK(values_of(packed) == Values{0, 3, 1, 4, 2, 5});
  });
}

TEST_CASE("zeros, ones, full and arange", "[views]") {
  on_each_device([](const Place& place) {
    const sn::Device device = place.device;
    CHECK(values_of(sn::zeros({2}, int8, device)) == Values{0, 0});
    CHECK(values_of(sn::ones({1, 2}, bfloat16, device)) == Values{1, 1});
    CHECK(values_of(sn::full({2, 2}, floats({1, 2}, place))) == Values{1, 2, 1, 2});
    CHECK(values_of(sn::full({2}, 0.1, float64, device)) == Values{0.1, 0.1});
    CHECK(values_of(sn::arange(3, {}, device)) == Values{0, 1, 2});
    CHECK(values_of(sn::arange(5, -2, -3, int16, device)) == Values{5, 2, -1});
    CHECK(values_of(sn::arange(0, 1, 0.25, {}, device)) == Values{0, 0.25, 0.5, 0.75});
    CHECK(sn::zeros({2}, int8, device).device() == device);
  });
  CHECK(sn::full({2}, true).dtype() == bool_);
  CHECK(sn::full({2}, 1).dtype() == int64);
  CHECK(sn::full({2}, 1.0).dtype() == float32);
  CHECK(sn::arange(3).dtype() == int64);
  CHECK(sn::arange(2.5).dtype() == float32);
  CHECK(sn::arange(2.5).size() == 3);
  CHECK(sn::arange(3, 3).size() == 0);
}

TEST_CASE("reading converts where nothing is lost", "[views]") {
  CHECK(sn::tensor({1, 300}).to_vector<double>() == std::vector<double>{1, 300});
  CHECK(sn::tensor({1.0F, -2.0F}).to_vector<std::int8_t>() == std::vector<std::int8_t>{1, -2});
  CHECK(sn::tensor(std::vector<bool>{true, false}).to_vector<int>() == std::vector<int>{1, 0});
  CHECK(sn::tensor({sn::Float16{0x3e00}}).item<float>() == 1.5F);
  CHECK_ERROR(sn::tensor({1, 300}).to_vector<std::int8_t>(), Error, "300", "int8");
  CHECK_ERROR(sn::tensor({1.5F}).item<int>(), Error, "fraction");
}

TEST_CASE("printing", "[views]") {
  CHECK(printed(sn::Shape{300, 1000}) == "[300, 1000]");
  CHECK(printed(bfloat16) == "bfloat16");
  CHECK(printed(sn::Device::cpu()) == "cpu");
  CHECK(printed(sn::Device::cuda(1)) == "cuda:1");

  on_each_device([](const Place& place) {
    const auto shows = [](const sn::Tensor& x, const char* text) {
      return printed(x).find(text) != std::string::npos;
    };
    const sn::Tensor x =
        floats({1.25, -7, static_cast<float>(nan), static_cast<float>(inf)}, {2, 2}, place) * 2;
    for (const char* text : {"2.5", "-14", "nan", "inf"}) CHECK(shows(x, text));
    CHECK(shows(sn::full({}, 65, int8, place.device), "65"));
    CHECK(shows(sn::zeros({0, 3}, float32, place.device), "[]"));

    const sn::Tensor large = sn::reshape(sn::arange(250'000, {}, place.device), {500, 500});
    CHECK(shows(large, "249999"));
    CHECK(shows(large, "..."));
    CHECK(printed(large).size() < 2000);
    const sn::Tensor vast = sn::broadcast_to(sn::arange(12, {}, place.device), sn::Shape(16, 12));
    CHECK(shows(vast, "11]"));
  });
}

}  // namespace
}  // namespace test
