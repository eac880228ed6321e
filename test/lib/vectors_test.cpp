// The ways in which CPU kernels fit awkward shapes to vectors.
#include "test/support/plans.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <limits>
#include <numeric>

namespace test {
namespace {

using sn::Tensor;

void check_on_cpus(const Exprs& outputs) {
  on_each_place([&](const Place& place) {
    if (!place.is_gpu()) check_on(place, outputs, Mode::lazy);
  });
}

bool is_scheduled(const Tensor& output, const std::string& words) {
  return only_kernel({output}, "avx2").schedule.find(words) != std::string::npos;
}

TEST_CASE("a last vector that overlaps the one before counts nothing twice", "[vectors]") {
  const auto [length, dtype] = GENERATE(table<std::int64_t, DType>(
      {{5, int16}, {13, float32}, {17, float32}, {31, bfloat16}, {67, float32}, {100, uint8}}));
  CAPTURE(length, dtype);
  const Expr x = Random().integers(dtype, {37, length}, 0, 3),
             tall = Random().integers(dtype, {1100, length}, 0, 1);
  check_on_cpus(
      {reduce("sum", x, {1}), reduce("argmax", x, {1}), x * reduce("max", x, {1}, {.keepdims = true})});
  check_on_cpus({reduce("sum", astype(tall, float32), {0}), reduce("argmax", tall, {0})});
  if (dtype == float32) check_on_cpus({softmax(x, {1}), reduce("var", x, {1})});
}

TEST_CASE("an update in place reaches each element of a ragged row once", "[vectors]") {
  on_cpu([](const Place& place) {
    const Tensor x = floats(std::vector<float>(3 * 50, 1), {3, 50}, place), part = sn::slice(x, 1, 0, 43);
    sn::assign(part, part + 1);
    Values expected;
    for (int i = 0; i < 3 * 50; ++i) expected.push_back(i % 50 < 43 ? 2 : 1);
    CHECK(values_of(x) == expected);
  });
}

TEST_CASE("pixels are laid end to end", "[vectors]") {
  const auto [channels, dtype] =
      GENERATE(table<std::int64_t, DType>({{2, bfloat16}, {3, uint8}, {5, float32}, {13, float32}}));
  CAPTURE(channels, dtype);
  Random random;
  const Expr image = random.integers(dtype, {4, 2 * 71, channels}, 0, 5);
  const Expr by_channel = random.integers(dtype, {channels}, 0, 5),
             by_pixel = random.integers(dtype, {4, 2 * 71, 1}, 0, 5);
  const Expr scaled = image * by_channel + by_pixel;
  CHECK(is_scheduled(build({scaled}, sn::Device::cpu())[0], "parallel a=568 b="));
  check_on_cpus({scaled});
  check_on_cpus({reduce("max", reshape(image, {2, 2, 71, 2, channels}), {1, 3})});
}

template <class T>
void check_strides_within_page(T* page, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) page[i] = static_cast<T>(i % 101);
  for (const std::int64_t step : {2, 3, -4}) {
    // The view reaches from the page's first element, or to its last, in whole vectors.
    const std::int64_t length = 128, reach = (length - 1) * std::abs(step);
    for (const std::int64_t lowest : {std::int64_t{0}, count - 1 - reach}) {
      T* const first = page + lowest + (step < 0 ? reach : 0);
      Values expected;
      for (std::int64_t i = 0; i < length; ++i) expected.push_back(first[i * step] + 1);
      CHECK(values_of(sn::borrow(first, {length}, sn::Strides{step}) + 1) == expected);
    }
  }
}

TEST_CASE("small strides are read by whole vectors, but never past an array's ends", "[vectors]") {
  const std::int64_t size = sysconf(_SC_PAGESIZE);
  auto* const pages =
      static_cast<std::uint8_t*>(mmap(nullptr, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + size, size, PROT_READ | PROT_WRITE) == 0);
  on_each_place([&](const Place& place) {
    if (place.is_gpu()) return;
    check_strides_within_page(pages + size, size);
    check_strides_within_page(reinterpret_cast<float*>(pages + size), size / 4);
  });
  munmap(pages, 3 * size);
}

TEST_CASE("realigned rows start anywhere in a vector", "[vectors]") {
  CHECK(is_scheduled(sn::empty({4096, 4099}) + sn::empty({4099}), "realigned; streaming"));
  // Its last line would be written in part by a streaming store and in part by an ordinary one.
  CHECK_FALSE(is_scheduled(sn::empty({100'000, 100}) + sn::empty({100}), "streaming"));

  Random random;
  const Expr x = random.reals(float32, {18, 67}), bias = random.reals(float32, {67});
  const auto check_with = [](const std::string& text, const Expr& output) {
    for (Place place : places()) {
      place.options.schedule = [&](const sn::KernelReport&) { return text + "; realigned; streaming"; };
      if (!place.is_gpu()) on(place, [&](const Place&) { check_on(place, {output}, Mode::lazy); });
    }
  };
  check_with("parallel b: grid 3 lanes 16", x + bias);
  check_with("reduce b: lanes 16; keep rows", softmax(x, {1}));
}

TEST_CASE("rows that lie in short pieces are reduced like columns", "[vectors]") {
  constexpr std::int64_t images = 12'301, channels = 7, pixels = 49;
  std::vector<float> data(images * channels * pixels);
  Random random;
  Values sums(channels), peaks(channels);
  for (std::int64_t i = 0; i < std::ssize(data); ++i) data[i] = static_cast<float>(random.between(-3, 3));
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    // A tie, in which the later image has the earlier pixel.
    data[((100 + channel) * channels + channel) * pixels + 40] =
        data[(900 * channels + channel) * pixels + 2] = 9;
    peaks[channel] = (100 + channel) * pixels + 40;
  }
  for (std::int64_t i = 0; i < std::ssize(data); ++i) sums[i / pixels % channels] += data[i];

  on_each_fast_device([&](const Place& place) {
    const Tensor x = floats(data, {images, channels, pixels}, place);
    const Tensors results{sn::sum(x, {0, 2}), sn::argmax(x, {0, 2})};
    CHECK(sn::explain(results, {.target = "avx2"}).kernels[0].schedule.find("columns inside") !=
          std::string::npos);
    sn::eval(results);
    CHECK(values_of(results[0]) == sums);
    CHECK(values_of(results[1]) == peaks);
  });
}

TEST_CASE("rows that share their loads are computed together", "[vectors]") {
  Random random;
  const Expr a = random.integers(float32, {43, 1, 45}, -3, 3), b = random.integers(float32, {37, 45}, -3, 3);
  const Expr turned = random.integers(float32, {37, 45}, -3, 3, Layout::transposed);
  for (const Expr& other : {b, turned}) {
    const Expr distances = reduce("sum", (a - other) * (a - other), {2}),
               product = reduce("sum", a * other, {2});
    CHECK(is_scheduled(build({distances}, sn::Device::cpu())[0], "unroll 4"));
    CHECK(is_scheduled(build({product}, sn::Device::cpu())[0], "panel"));
    check_on_cpus({distances});
    check_on_cpus({product});
  }
  check_on_cpus({reduce("sum", random.reals(float32, {77, 1, 5}) * random.reals(float32, {3, 5}), {2})});
}

TEST_CASE("integers that are divided as floats keep their exact quotient", "[vectors]") {
  const DType dtype = GENERATE(uint8, int16, int32, DType::uint32);
  const auto most = static_cast<std::int64_t>(std::ranges::max(special_values(dtype)));
  Random random;
  std::vector<Real> dividends, divisors;
  for (int i = 0; i < 300; ++i) {
    // The largest multiples, and the numbers just below them.
    const std::int64_t divisor = random.between(1, std::max<std::int64_t>(most >> i % 32, 1));
    dividends.push_back(most - most % divisor - i % 2);
    divisors.push_back(divisor);
  }
  const Expr a = input(dtype, dividends), b = input(dtype, divisors);
  check_on_cpus({map("floor_divide", {a, b}), a % b});
}

TEST_CASE("a causal mask compares indices rather than 64-bit values", "[vectors]") {
  const Expr rows = reshape(arange(0, 19), {19, 1}), columns = arange(-2, 35);
  check({where(map("<=", {columns, rows}), Random().reals(float32, {19, 37}), 0), rows * 2 < columns});
}

TEST_CASE("a loop is cut where the pieces of a join meet", "[vectors]") {
  const DType dtype = GENERATE(uint8, float32);
  Random random;
  const Expr a = random.integers(dtype, {3, 200}, 0, 9), b = random.integers(dtype, {3, 131}, 0, 9);
  const Expr joined = pad(concat({a, flip(b, 1)}, 1), {{0, 0}, {1, 70}}, 5);
  check_on_cpus({joined + 1});
  check_on_cpus({reduce("sum", joined, {1}), scan("cummax", joined, 1)});
}

TEST_CASE("masks of different widths combine", "[vectors]") {
  Random random;
  const Expr a = random.reals(float32, {200}), b = random.reals(float64, {200}),
             c = random.integers(int8, {200}, -3, 3);
  const Expr either = map("logical_or", {map("logical_and", {a<1, b> - 1}), c < 0});
  check_on_cpus({where(map("logical_not", {either}), a, b), map("logical_xor", {either, a > 2})});
}

TEST_CASE("a clipped float is cast with no further limits, but NaN is still zero", "[vectors]") {
  on_each_place([](const Place& place) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    const Tensor x = floats({NAN, infinity, -infinity, 3e9F, 254.5F, -7}, place);
    const auto cast = [&](const Tensor& clipped) { return values_of(sn::astype(clipped, int32)); };
    CHECK(cast(sn::round(sn::clip(x, 0, 255))) == Values{0, 255, 0, 255, 254, 0});
    CHECK(cast(sn::maximum(x, 0)) == Values{0, 2'147'483'647, 0, 2'147'483'647, 254, 0});
  });
}

}  // namespace
}  // namespace test
