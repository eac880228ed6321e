// The 8-bit floats: their conversions, the operators that move them, and those that refuse them.
#include "test/support/minifloats.hpp"
#include "test/support/plans.hpp"

#include <numeric>
#include <sstream>

namespace test {
namespace {

using sn::Tensor;
constexpr sn::DType e4m3 = sn::DType::float8_e4m3fn, e5m2 = sn::DType::float8_e5m2;

Codes all_codes() {
  Codes codes(256);
  std::iota(codes.begin(), codes.end(), 0);
  return codes;
}

Doubles all_values(sn::DType dtype) {
  Doubles values;
  for (const int code : all_codes()) values.push_back(minifloat(dtype).value(code));
  return values;
}

Codes nearest(sn::DType dtype, const Doubles& values) {
  Codes codes;
  for (const double value : values) codes.push_back(minifloat(dtype).code(value));
  return codes;
}

// Every value and every tie, each with its two neighbours in T.
template <class T>
std::vector<T> hard_values(sn::DType dtype) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> centres{Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN(), 464,
                         480,           1e10};
  double previous = 0;
  for (const double magnitude : minifloat(dtype).magnitudes)
    centres.insert(centres.end(), {T(magnitude), T((std::exchange(previous, magnitude) + magnitude) / 2)});
  std::vector<T> values;
  for (const T centre : centres)
    for (const T value : {std::nextafter(centre, T{0}), centre, std::nextafter(centre, Limits::infinity())})
      values.insert(values.end(), {value, -value});
  return values;
}

TEST_CASE("every float8 code has its value", "[float8]") {
  const sn::DType dtype = GENERATE(float8_dtypes());
  const Doubles values = all_values(dtype);
  CHECK(values[0x7b] == (dtype == e4m3 ? 352 : 57344));
  CHECK(std::ranges::count_if(values, [](double x) { return std::isnan(x); }) == (dtype == e4m3 ? 2 : 6));
  on_each_place([&](const Place& place) {
    const Tensor x = from_codes(all_codes(), dtype, {256}, place);
    check_same(x, values);
    const Tensor exact = sn::tensor(values).to(place.device);
    Tensors results;
    for (const sn::DType to : all_dtypes) {
      CAPTURE(dtype, to);
      results.push_back(sn::astype(x, to));
      const bool is_float = to >= sn::DType::float16;
      check_same(sn::astype(x, to), is_float ? values : sn::astype(exact, to).to_vector<double>());
    }
    const sn::DType other = dtype == e4m3 ? e5m2 : e4m3;
    CHECK(codes_of(sn::astype(x, other)) == nearest(other, values));
    if (&place == &places().back()) compile_for_absent_gpu(results);
  });
}

TEMPLATE_TEST_CASE("floats round once to the nearest float8, and ties to even", "[float8]", float, double) {
  const sn::DType dtype = GENERATE(float8_dtypes());
  const std::vector<TestType> values = hard_values<TestType>(dtype);
  const Codes expected = nearest(dtype, {values.begin(), values.end()});
  Doubles rounded;
  for (const int code : expected) rounded.push_back(minifloat(dtype).value(code));
  on_each_place([&](const Place& place) {
    const Tensor x = sn::tensor(values).to(place.device);
    CHECK(codes_of(sn::astype(x, dtype)) == expected);
    check_same(sn::astype(sn::astype(x, dtype), sn::DType::float32), rounded);
  });
  compile_for_absent_gpu({sn::astype(sn::tensor(values), dtype)});

  // The host converts by itself when it reads.
  Codes read;
  const auto read_as = [&](const auto& elements) {
    for (const auto element : elements) read.push_back(element.bits);
  };
  const Tensor x = sn::tensor(values);
  dtype == e4m3 ? read_as(x.to_vector<sn::Float8E4M3FN>()) : read_as(x.to_vector<sn::Float8E5M2>());
  CHECK(read == expected);
}

TEST_CASE("every 16-bit float and integers of every dtype round to the nearest float8", "[float8]") {
  const sn::DType dtype = GENERATE(float8_dtypes());
  on_each_device([&](const Place& place) {
    const Tensor patterns = sn::arange(65536, sn::DType::uint16, place.device);
    const Tensor integers = sn::concat({sn::arange(-600, 600), sn::arange(-70000, 70000, 128) + 113,
                                        sn::tensor({61439L, 61440L, 1L << 62, -(1L << 31)})})
                                .to(place.device);
    for (const sn::DType from : all_dtypes) {
      CAPTURE(dtype, from);
      const bool is_half = from == sn::DType::float16 || from == sn::DType::bfloat16;
      const Tensor x = is_half ? sn::bitcast(patterns, from) : sn::astype(integers, from);
      const Codes expected = nearest(dtype, x.to_vector<double>());
      CHECK((codes_of(sn::astype(x, dtype)) == expected));
    }
  });
}

TEST_CASE("e4m3 saturates and e5m2 overflows, for numbers too", "[float8]") {
  const Doubles numbers{465, -1e30, infinite, -infinite, 61439, 61440, no_number, -0.0, 0x1.1000000001p0};
  const auto [dtype, expected] = GENERATE(table<sn::DType, Doubles>(
      {{e4m3, {448, -448, 448, -448, 448, 448, no_number, -0.0, 1.125}},
       {e5m2, {448, -infinite, infinite, -infinite, 57344, infinite, no_number, -0.0, 1}}}));
  on_each_device([&, dtype = dtype, expected = expected](const Place& place) {
    check_same(sn::astype(sn::tensor(numbers).to(place.device), dtype), expected);
    const auto fill = sn::jit([&](const Tensor& value) { return sn::full({3}, value, dtype, place.device); });
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const Doubles three(3, expected[i]);
      const auto constant = [&] { return sn::full({3}, numbers[i], dtype, place.device); };
      check_same(constant(), three);
      check_same(fill(numbers[i]), three);
      check_same(sn::astype(constant(), sn::DType::float64), three);
      check_same(sn::jit([&] { return sn::astype(constant(), sn::DType::float16); })(), three);
    }
    check_same(sn::zeros({2}, dtype, place.device), {0, 0});
    check_same(sn::ones({}, dtype, place.device), {1});
    check_same(sn::arange(16, 19, 1, dtype, place.device), {16, 16, dtype == e4m3 ? 18.0 : 16.0});
  });
}

TEST_CASE("a 16-bit float is rounded as if stored before it becomes a float8", "[float8]") {
  on_each_device([](const Place& place) {
    const Tensor tie = sn::astype(floats({1.0625}, place), sn::DType::bfloat16);
    check_same(sn::astype(tie + 1e-5, e4m3), {1});
  });
}

TEST_CASE("operators that move float8 keep every bit", "[float8]") {
  const sn::DType dtype = GENERATE(float8_dtypes());
  const auto moves = [](const Tensor& x, const Tensor& one) {
    const Tensor at = sn::tensor({3, -1, 3, 0}).to(x.device());
    const Tensor odd = sn::arange(16, {}, x.device()) % 2 == 1;
    const Tensor target = sn::zeros({16, 16}, x.dtype(), x.device());
    sn::assign(sn::slice(target, 1, 1), sn::slice(x, 1, 0, -1));
    return Tensors{sn::ascontiguousarray(sn::transpose(x)),
                   sn::reshape(sn::flip(x, 0), {-1}),
                   sn::concat({x, sn::slice(x, 1, 1, {}, 3)}, 1),
                   sn::stack(Tensors(17, x)),
                   sn::tile(x, {2, 1}),
                   sn::pad(x, {{1, 2}}, one),
                   sn::where(odd, x, sn::transpose(x)),
                   sn::where(odd, one, x),
                   sn::take(x, at, 1),
                   sn::index_put(x, {at}, sn::slice(x, 0, 12)),
                   sn::index_put(x, {at}, one),
                   sn::astype(x, x.dtype()),
                   target};
  };
  on_each_place([&](const Place& place) {
    const Tensor x = from_codes(all_codes(), dtype, {16, 16}, place);
    const Tensors expected =
        moves(from_codes(all_codes(), sn::DType::uint8, {16, 16}, place), minifloat(dtype).code(1));
    if (&place == &places().back()) compile_for_absent_gpu(moves(x, 1.01));
    for (const Tensors& actual : {moves(x, 1.01), sn::jit(moves)(x, 1.01)}) {
      sn::eval(actual);
      for (std::size_t i = 0; i < actual.size(); ++i) {
        CAPTURE(dtype, i);
        CHECK(actual[i].dtype() == dtype);
        CHECK(codes_of(actual[i]) == codes_of(expected[i]));
      }
    }
  });
}

TEST_CASE("bitcast reads a float8's code, and assign converts", "[float8]") {
  const sn::DType dtype = GENERATE(float8_dtypes());
  on_each_device([&](const Place& place) {
    const Tensor x = from_codes(all_codes(), dtype, {256}, place);
    const auto counted = [&](sn::DType as) { return sn::bitcast(sn::arange(256, as, place.device), dtype); };
    CHECK(codes_of(sn::bitcast(x, sn::DType::uint8)) == all_codes());
    CHECK(codes_of(sn::bitcast(x, dtype == e4m3 ? e5m2 : e4m3)) == all_codes());
    CHECK(codes_of(counted(sn::DType::int8)) == all_codes());
    check_same(sn::astype(counted(sn::DType::uint8), sn::DType::float32), all_values(dtype));
    const Tensor codes = sn::bitcast(sn::astype(floats({1, -0.0F}, place), dtype), sn::DType::uint8);
    CHECK(codes_of(sn::take(x, codes)) == Codes{minifloat(dtype).code(1), 0x80});
  });
  CHECK_ERROR(sn::bitcast(sn::empty({1}, dtype), sn::DType::float16), DTypeError, "8 bits");

  with_and_without_jit(
      [](const Tensors& x) {
        sn::assign(x[0], x[1] * 2);
        return Tensors{sn::astype(x[0], sn::DType::float32) + 1};
      },
      [&](const Writer& write, const Place& place) {
        const Tensor target = sn::empty({2}, dtype, place.device);
        check_same(write({target, floats({0.51F, -3.1F}, place)})[0], {2, -5});
        check_same(target, {1, -6});
      });
}

TEST_CASE("float8 is borrowed, read and printed", "[float8]") {
  const std::array<sn::Float8E4M3FN, 3> elements{{{0x3c}, {0xfe}, {0x7f}}};
  const Tensor x = sn::borrow(elements.data(), {3});
  CHECK(x.data<sn::Float8E4M3FN>() == elements.data());
  CHECK(sn::slice(x, 0, 1, 2).item<int>() == -448);
  CHECK_ERROR(x.to_vector<int>(), ValueError, "1.5");
  CHECK((std::ostringstream() << x).str() == "tensor([ 1.5, -448,  nan], dtype=float8_e4m3fn)");
  CHECK((std::ostringstream() << sn::tensor({sn::Float8E5M2{0xfc}})).str() ==
        "tensor([-inf], dtype=float8_e5m2)");
}

TEST_CASE("arithmetic on float8 is refused", "[float8]") {
  const sn::DType dtype = GENERATE(float8_dtypes());
  const std::string name = sn::to_string(dtype);
  const Tensor x = sn::empty({2, 2}, dtype), y = sn::empty({2, 2}), at = sn::tensor({0});
  const auto refuses = [&](const auto& operation) { CHECK_ERROR(operation(), DTypeError, name, "astype"); };

  using Unary = Tensor (*)(const Tensor&);
  for (const Unary f :
       std::initializer_list<Unary>{sn::operator-, sn::operator!, sn::operator~, sn::logical_not, sn::abs,
                                    sn::sign, sn::signbit, sn::floor, sn::round, sn::sqrt, sn::exp, sn::isnan,
                                    sn::isinf, sn::isfinite, sn::relu, sn::sigmoid, sn::silu, sn::softplus})
    refuses([&] { return f(x); });
  using Binary = Tensor (*)(const Tensor&, const Tensor&);
  for (const Binary f : std::initializer_list<Binary>{
           sn::operator+, sn::operator-, sn::operator*, sn::operator/, sn::operator%, sn::operator==,
           sn::operator<, sn::operator&&, sn::operator&, sn::operator<<, sn::floor_divide, sn::fmod, sn::pow,
           sn::copysign, sn::minimum, sn::atan2, sn::logaddexp}) {
    refuses([&] { return f(x, x); });
    refuses([&] { return f(y, x); });
    refuses([&] { return f(x, 2); });
  }
  for (const auto f : {sn::sum, sn::prod, sn::mean, sn::logsumexp, sn::min, sn::max, sn::argmin, sn::argmax,
                       sn::any, sn::all})
    refuses([&] { return f(x, {}, {}); });
  for (const auto f : {sn::sum, sn::prod, sn::mean, sn::logsumexp})
    refuses([&] { return f(y, {}, {.dtype = dtype}); });
  for (const auto f : {sn::cumsum, sn::cumprod, sn::cummax, sn::cummin, sn::logcumsumexp}) {
    refuses([&] { return f(x, 0, {}); });
    refuses([&] { return f(y, 0, {.dtype = dtype}); });
  }
  for (const auto f : {sn::var, sn::std}) refuses([&] { return f(x, {}, {}); });
  for (const auto f : {sn::softmax, sn::log_softmax}) refuses([&] { return f(x, -1); });
  for (const auto f : {sn::layer_norm, sn::rms_norm}) {
    refuses([&] { return f(x, -1, {}); });
    refuses([&] { return f(y, -1, {.weight = x}); });
  }
  refuses([&] { return sn::gelu(x); });
  refuses([&] { return sn::clip(y, x, {}); });
  refuses([&] { return sn::index_add(x, at, 1); });
  refuses([&] { return sn::take(y, x); });
  refuses([&] { return sn::concat({y, x}); });
  refuses([&] { return sn::where(y > 0, sn::empty({}, e4m3), sn::empty({2}, e5m2)); });
  CHECK_ERROR(sn::matmul(x, x), DTypeError, name, "scaled_matmul");
}

TEST_CASE("a dtype option converts from and to float8", "[float8]") {
  on_each_device([](const Place& place) {
    const Tensor y = floats({1, 2, 3, 14}, {2, 2}, place), x = sn::astype(y, e4m3);
    check_same(sn::sum(x, 1, {.dtype = sn::DType::float32}), {3, 17});
    check_same(sn::max(y + 3, 1, {.dtype = e4m3}), {5, 16});
    check_same(sn::matmul(y, y, {.dtype = e4m3}), {7, 30, 44, 208});
    check_same(sn::index_add(y, sn::tensor({1, 1}).to(place.device), x), {1, 2, 7, 30});
  });
}

TEST_CASE("conversions of float8 fuse", "[float8]") {
  const Tensor x = sn::astype(sn::empty({1024, 1024}, e5m2), sn::DType::float32);
  const sn::KernelReport kernel =
      only_kernel({sn::astype(sn::softmax(x), e4m3)}, GENERATE(from_range(targets())));
  CHECK(kernel.bytes_read == x.size());
  CHECK(kernel.bytes_written == x.size());
}

}  // namespace
}  // namespace test
