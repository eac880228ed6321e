// Bad input: what does not compile, what throws, and that the library works afterwards.
#include "test/support/check.hpp"
#include "test/support/folder.hpp"

#include <fstream>

namespace test {
namespace {

using sn::Tensor;

template <class T>
concept Axis = requires(Tensor x, T axis) { sn::sum(x, axis); };
template <class T>
concept ListedAxis = requires(Tensor x, T axis) { sn::sum(x, {0, axis}); };
template <class T>
concept Extent = requires(T extent) { sn::zeros({extent, 2}); };
template <class T>
concept Bound = requires(Tensor x, T bound) { sn::slice(x, 0, bound); };
template <class T>
concept Sections = requires(Tensor x, T sections) { sn::split(x, sections); };
template <class T>
concept Borrowable = requires(T* data) { sn::borrow(data, {1}); };
template <class T>
concept Readable = requires(Tensor x) { x.to_vector<T>(); };

static_assert(Axis<int> && Axis<std::size_t> && !Axis<double> && !Axis<bool> && !Axis<DType>);
static_assert(!Axis<sn::ReduceOptions> && !Axis<decltype(sn::keepdims)>);
static_assert(ListedAxis<int> && !ListedAxis<float>);
static_assert(Extent<std::size_t> && !Extent<double>);
static_assert(Bound<int> && !Bound<double>);
static_assert(Sections<int> && !Sections<double>);
static_assert(Borrowable<const float> && !Borrowable<std::uint64_t> && !Borrowable<long double> &&
              !Borrowable<void>);
static_assert(Readable<bool> && !Readable<std::string>);
// `if (a == b)`, a pointer for a number, and `slice(x, ...) = y` for `assign`.
static_assert(!std::is_constructible_v<bool, Tensor>);
static_assert(!std::is_convertible_v<float*, Tensor> && !std::is_convertible_v<DType, Tensor>);
static_assert(std::is_assignable_v<Tensor&, Tensor> && !std::is_assignable_v<Tensor, Tensor>);

void expect_still_working() {
  on_each_device([](const Place& place) { CHECK(values_of(floats({1, 2}, place) + 1) == Values{2, 3}); });
}

TEST_CASE("shapes that do not fit are named", "[errors]") {
  const Tensor x = sn::empty({3, 5});
  const Tensor y = sn::empty({4, 7});
  CHECK_ERROR(x + y, ShapeError, "[3, 5]", "[4, 7]");
  CHECK_ERROR(sn::where(x > 0, y, 0), ShapeError, "where", "[3, 5]", "[4, 7]");
  CHECK_ERROR(sn::reshape(x, {4, 4}), ShapeError, "reshape", "[3, 5]", "[4, 4]");
  CHECK_ERROR(sn::reshape(x, {-1, -1}), ShapeError, "reshape", "-1");
  CHECK_ERROR(sn::reshape(sn::empty({0}), {0, -1}), ShapeError, "reshape");
  CHECK_ERROR(sn::broadcast_to(x, {3, 1}), ShapeError, "broadcast_to", "[3, 5]", "[3, 1]");
  CHECK_ERROR(sn::concat({x, y}), ShapeError, "concat", "[3, 5]", "[4, 7]");
  CHECK_ERROR(sn::stack({x, y}), ShapeError, "stack", "[3, 5]", "[4, 7]");
  CHECK_ERROR(sn::concat({}), Error, "concat");
  CHECK_ERROR(sn::split(x, 2, 1), ShapeError, "split", "5", "2");
  CHECK_ERROR(sn::split(x, 0), Error, "split");
  CHECK_ERROR(sn::squeeze(x, 0), ShapeError, "squeeze", "3");
  CHECK_ERROR(sn::pad(x, {{-2, -2}}), ShapeError, "pad");
  CHECK_ERROR(sn::pad(x, {{}, {}, {}}), ShapeError, "pad");
  CHECK_ERROR(sn::tile(x, {-1}), Error, "tile", "-1");
  CHECK_ERROR(sn::layer_norm(x, -1, {.weight = y}), ShapeError, "layer_norm", "[4, 7]");
  CHECK_ERROR(sn::tensor({1, 2, 3}, {2, 2}), ShapeError, "3", "[2, 2]");
  CHECK_ERROR(sn::zeros({2, -3}), ShapeError, "-3");
  CHECK_ERROR(x.item<float>(), ShapeError, "[3, 5]");
  expect_still_working();
}

TEST_CASE("bad axes are named", "[errors]") {
  const Tensor x = sn::empty({3, 5});
  CHECK_ERROR(sn::sum(x, 2), ShapeError, "sum", "2");
  CHECK_ERROR(sn::softmax(x, -3), ShapeError, "softmax", "-3");
  CHECK_ERROR(sn::mean(x, {1, -1}), ShapeError, "mean");
  CHECK_ERROR(sn::transpose(x, {0, 0}), ShapeError, "transpose");
  CHECK_ERROR(sn::transpose(x, 0), ShapeError, "transpose");
  CHECK_ERROR(sn::slice(x, 7, 0), ShapeError, "slice", "7");
  CHECK_ERROR(sn::flip(x, std::int64_t{1} << 32), ShapeError, "flip", "4294967296");
  CHECK_ERROR(sn::expand_dims(x, 3), ShapeError, "expand_dims", "3");
  CHECK_ERROR(sn::concat({x, x}, 2), ShapeError, "concat", "2");
  CHECK_ERROR(x.shape(2), ShapeError, "2");
  CHECK_ERROR(sn::max(sn::empty({3, 0}), 1), ShapeError, "max");
  CHECK_ERROR(sn::argmin(sn::empty({0})), ShapeError, "argmin");
  expect_still_working();
}

TEST_CASE("dtypes that an operator does not take are named", "[errors]") {
  const Tensor reals = sn::empty({2});
  const Tensor integers = sn::empty({2}, int32);
  const Tensor flags = sn::empty({2}, bool_);
  CHECK_ERROR(reals & reals, DTypeError, "float32");
  CHECK_ERROR(~reals, DTypeError, "float32");
  CHECK_ERROR(integers << 1.5, DTypeError, "float");
  CHECK_ERROR(-flags, DTypeError, "bool");
  CHECK_ERROR(flags - flags, DTypeError, "bool");
  CHECK_ERROR(sn::where(reals, 1, 2), DTypeError, "where", "float32");
  CHECK_ERROR(sn::mean(integers), DTypeError, "mean", "int32");
  CHECK_ERROR(sn::var(integers), DTypeError, "var", "int32");
  CHECK_ERROR(sn::bitcast(reals, int16), DTypeError, "bitcast", "float32", "int16");
  CHECK_ERROR(reals.data<double>(), DTypeError, "float32", "float64");
  CHECK_THROWS_AS(sn::empty({2}, static_cast<DType>(200)), sn::Error);
  expect_still_working();
}

TEST_CASE("bad pointers, handles and arguments are refused", "[errors]") {
  std::array<float, 4> host{};
  CHECK_ERROR(sn::borrow(static_cast<float*>(nullptr), {2}), ValueError, "borrow", "null");
  CHECK(sn::borrow(static_cast<float*>(nullptr), {0, 2}).size() == 0);
  CHECK_ERROR(sn::borrow(host.data(), {2, 2}, sn::Strides{1}), ShapeError, "borrow", "[2, 2]", "[1]");
  CHECK_THROWS_AS(Tensor() + 1, sn::Error);
  CHECK_THROWS_AS(Tensor().shape(), sn::Error);
  CHECK_THROWS_AS(sn::eval(Tensor()), sn::Error);
  CHECK_THROWS_AS(sn::jit([](const Tensor& x) { return x; })(Tensor()), sn::Error);
  CHECK_ERROR(sn::slice(sn::empty({4}), 0, 0, 4, 0), Error, "slice", "step");
  CHECK_ERROR(sn::arange(0, 4, 0), Error, "arange", "step");
  CHECK_ERROR(sn::arange(0.0, inf), Error, "arange");
  CHECK_ERROR(sn::explain(sn::empty({4}) + 1, {.target = "abacus"}), Error, "abacus");
  CHECK_THROWS_AS(sn::Context({.threads = -1}), sn::Error);
  expect_still_working();
}

TEST_CASE("rank stops at 16, and sizes at int64", "[errors]") {
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  const Tensor line = sn::zeros({huge}, int8);
  CHECK_ERROR(sn::zeros(sn::Shape(17, 1)), ShapeError, "16", "17");
  CHECK_ERROR(sn::expand_dims(sn::zeros(sn::Shape(16, 1)), 0), ShapeError, "16", "17");
  CHECK_THROWS_AS(sn::zeros({huge, 4}), sn::ShapeError);
  CHECK_THROWS_AS(sn::zeros({~std::uint64_t{0}}), sn::Error);
  CHECK_THROWS_AS(line + sn::zeros({4, 1}, int8), sn::ShapeError);
  CHECK_THROWS_AS(sn::concat({line, line, line, line}), sn::ShapeError);
  CHECK_THROWS_AS(sn::tile(line, {4}), sn::ShapeError);
  CHECK_THROWS_AS(sn::pad(line, {{huge, huge}}), sn::ShapeError);
  CHECK_THROWS_AS(sn::reshape(sn::zeros({0}), {huge, 4}), sn::ShapeError);
  CHECK_THROWS_AS(sn::empty({huge}, float64), sn::Error);
  const float one = 1;
  CHECK_THROWS_AS(sn::borrow(&one, {5}, sn::Strides{huge}), sn::Error);
  expect_still_working();
}

TEST_CASE("running out of memory is an error", "[errors]") {
  on_each_device([](const Place& place) {
    const sn::Shape exabyte{std::int64_t{1} << 58};
    CHECK_THROWS_AS(sn::empty(exabyte, float32, place.device).data(), sn::MemoryError);
    const Tensor small = floats({1}, place) + 1;
    CHECK_THROWS_AS(sn::eval(small, sn::ones(exabyte, float32, place.device) * small), sn::MemoryError);
    CHECK(small.item<float>() == 2);
  });
}

TEST_CASE("a device or an instruction set that is not here is an error", "[errors]") {
  for (const sn::Device device : {sn::Device::cuda(0), sn::Device::cuda(999), sn::Device::cuda(-1)}) {
    if (device.ordinal() == 0 && sn::is_available(device)) continue;
    CHECK_FALSE(sn::is_available(device));
    CHECK_THROWS_AS(sn::eval(sn::tensor({1}).to(device)), sn::DeviceError);
  }
  for (const sn::CpuIsa isa : {sn::CpuIsa::portable, sn::CpuIsa::avx2, sn::CpuIsa::avx512}) {
    const auto evaluate = [isa] {
      const sn::ContextScope scope(sn::Context({.cpu_isa = isa}));
      sn::eval(sn::tensor({1}) + 1);
    };
    if (!sn::is_available(isa)) CHECK_THROWS_AS(evaluate(), sn::DeviceError);
  }
  CHECK(sn::is_available(sn::CpuIsa::interpreter));
  expect_still_working();
}

TEST_CASE("operands on different devices are refused", "[errors]") {
  on_each_device([](const Place& place) {
    if (!place.is_gpu()) return;
    const Tensor here = sn::tensor({1.0F, 2.0F});
    const Tensor there = here.to(place.device);
    CHECK_ERROR(here + there, DeviceError, "cpu", "cuda:0");
    CHECK_ERROR(sn::concat({here, there}), DeviceError, "concat", "cpu", "cuda:0");
  });
}

TEST_CASE("integer division by zero is thrown once, by the call on a CPU and later on a GPU", "[errors]") {
  on_each_place([](const Place& place) {
    std::vector<int> host(100'000, 3);
    host[77'777] = 0;
    const Tensor divisors = sn::tensor(host).to(place.device);
    for (const auto divide : {sn::floor_divide, sn::remainder, sn::trunc_divide, sn::fmod}) {
      if (place.is_gpu()) {
        sn::eval(divide(41, divisors));
        CHECK_ERROR(sn::synchronize(), ValueError, "zero");
      } else {
        CHECK_ERROR(sn::eval(divide(41, divisors)), ValueError, "zero");
      }
      CHECK_NOTHROW(sn::synchronize());
    }
    CHECK_ERROR(sn::sum(41 % divisors).item<int>(), ValueError, "zero");
    const auto modulo = sn::jit([](const Tensor& a, const Tensor& b) { return a % b; });
    CHECK_ERROR(values_of(modulo(divisors, 0)), ValueError, "zero");
    CHECK(values_of(modulo(divisors, 2))[0] == 1);
  });
}

TEST_CASE("a GPU fault belongs to the context that ran the kernel", "[errors]") {
  on_each_device([](const Place& place) {
    if (!place.is_gpu()) return;
    const sn::Context other;
    {
      const sn::ContextScope scope(other);
      sn::eval(1 % sn::tensor({0}).to(place.device));
    }
    CHECK_NOTHROW(sn::synchronize());
    CHECK_THROWS_AS(other.synchronize(), sn::ValueError);
    CHECK_NOTHROW(other.check());
  });
}

TEST_CASE("a zero that no element of the result divides by is no fault", "[errors]") {
  const Expr a = Random().integers(int32, {3, 19}, -99, 99);
  const Expr b = Random().integers(int32, {3, 19}, 1, 9);
  const Expr gaps = Random().integers(int32, {3, 19}, 0, 2);
  const Expr fenced = input(int32, {21}, [](std::int64_t i) { return i % 20; });
  check({pad(a % b, {{1, 1}, {2, 5}}), concat({a % b, gaps}, 1), a % where(gaps > 0, gaps, 1),
         a % slice(fenced, 0, 1, 20), reduce("sum", a % b, {1})});
}

TEST_CASE("what is past a limit is refused before the work, by the operator that was called", "[errors]") {
  CHECK_ERROR(sn::split(sn::zeros({0}), std::int64_t{1} << 62), ValueError, "split", "at most");
  CHECK_ERROR(sn::Dims(-1, 1), ShapeError, "length", "-1");
  CHECK_ERROR(sn::Dims().resize(std::int64_t{1} << 40), ShapeError, "length", "1099511627776");
  sn::Shape shape(16, 1);
  shape.back() = 16;
  CHECK_ERROR(sn::quantize(sn::zeros(shape), sn::ScaledFormat::nvfp4), ShapeError, "quantize", "15 axes");

  int traces = 0;
  const auto counted = sn::jit([&](const Tensor& x) { return x + ++traces; });
  const Tensor x = sn::placeholder({1});
  const sn::testing::TemporaryFolder folder;
  CHECK_ERROR(counted.export_to(folder / "absent/file", x), FileError, "absent/file");
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  CHECK_ERROR(
      counted.export_to(folder / "file", x, {.target = "portable", .dynamic = {{{{x, 0}}, most, most}}}),
      ShapeError, "export_to", "no memory");
  CHECK(traces == 0);
  CHECK(folder.files().empty());

  std::ofstream(folder / "vast").put('x');
  std::filesystem::resize_file(folder / "vast", std::int64_t{1} << 40);
  CHECK_ERROR(sn::ExportedFunction(folder / "vast"), FileError, "not an exported function");
}

TEST_CASE("empty braces are a default dtype, and no default for a norm's axes", "[errors]") {
  for (const auto make : {sn::zeros, sn::ones, sn::empty, sn::placeholder})
    CHECK(make({2}, {}, {}).dtype() == float32);
  const Tensor x = sn::ones({2, 3});
  CHECK_ERROR(sn::layer_norm(x, {}, {.eps = 1e-6}), ShapeError, "layer_norm", "must be listed");
  CHECK_ERROR(sn::softmax(x, {}), ShapeError, "softmax", "must be listed");
}

}  // namespace
}  // namespace test
