// Quantising, dequantising and multiplying scaled tensors.
#include "test/support/minifloats.hpp"
#include "test/support/plans.hpp"

#include <numeric>
#include <span>

namespace test {
namespace {

using sn::ScaledFormat;
using sn::ScaledTensor;
using sn::Scaling;
using sn::Tensor;
using Floats = std::vector<float>;

constexpr ScaledFormat e4m3 = ScaledFormat::float8_e4m3fn, e5m2 = ScaledFormat::float8_e5m2,
                       nvfp4 = ScaledFormat::nvfp4;

auto formats() { return Catch::Generators::values({e4m3, e5m2, nvfp4}); }
auto scalings() { return Catch::Generators::values({Scaling::per_tensor, Scaling::per_row}); }

const Minifloat& float8_of(ScaledFormat format) {
  return minifloat(format == e5m2 ? sn::DType::float8_e5m2 : sn::DType::float8_e4m3fn);
}

// Runs of 16 differ in size, some by so much that their scales are subnormal.
Tensor sample(const sn::Shape& shape, const Place& place, std::uint64_t seed = 1) {
  Random random(seed);
  Floats values(std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}));
  int exponent = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % 16 == 0) exponent = static_cast<int>(random.between(random.one_in(4) ? -40 : -18, -16));
    values[i] = std::ldexp(static_cast<float>(random.between(-999999, 999999)), exponent);
  }
  return floats(values, shape, place);
}

Tensors parts_of(const ScaledTensor& x) {
  return x.block_scales ? Tensors{x.values, x.scale, *x.block_scales} : Tensors{x.values, x.scale};
}

float greatest_magnitude(std::span<const float> values) {
  float top = 0;
  for (const float value : values) top = std::max(top, std::abs(value));
  return top;
}

struct Quantized {
  Codes values = {};
  Codes block_scales = {};
  Doubles scales = {};
  Doubles restored = {};

  void add(std::span<const float> row, ScaledFormat format, float scale) {
    scales.push_back(scale);
    const Minifloat& float8 = float8_of(format);
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (format != nvfp4) {
        values.push_back(float8.saturated_code(row[i] / scale));
        restored.push_back(static_cast<float>(float8.value(values.back())) * scale);
        continue;
      }
      if (i % 16 == 0)
        block_scales.push_back(
            std::max(1, float8.code(greatest_magnitude(row.subspan(i, 16)) / (6 * scale))));
      const auto block_scale = static_cast<float>(float8.value(block_scales.back()));
      const int code = e2m1().code(row[i] / (block_scale * scale));
      if (i % 2 == 0) values.push_back(0);
      values.back() |= code << (i % 2 * 4);
      restored.push_back(static_cast<float>(e2m1().value(code)) * block_scale * scale);
    }
  }

  void check(const ScaledTensor& x) const {
    sn::eval(parts_of(x));
    check_same(x.scale, scales);
    CHECK(codes_of(x.values) == values);
    CHECK((x.block_scales ? codes_of(*x.block_scales) : Codes{}) == block_scales);
    check_same(sn::dequantize(x), restored);
  }
};

// Along the last axis.
Quantized reference(const Tensor& x, ScaledFormat format, Scaling scaling, std::optional<float> scale = {}) {
  const Floats values = x.to_vector<float>();
  const auto largest = static_cast<float>(float8_of(format).largest() * (format == nvfp4 ? 6 : 1));
  const std::size_t length = scaling == Scaling::per_row ? x.shape(-1) : x.size();
  Quantized expected;
  for (std::size_t first = 0; first < values.size(); first += length) {
    const auto row = std::span(values).subspan(first, length);
    expected.add(row, format, scale.value_or(greatest_magnitude(row) / largest));
  }
  return expected;
}

TEST_CASE("quantize gives the nearest values under the scale of the largest", "[scaled]") {
  const ScaledFormat format = GENERATE(formats());
  const Scaling scaling = GENERATE(scalings());
  CAPTURE(format, scaling);
  on_each_place([&](const Place& place) {
    const Tensor x = sample({37, format == nvfp4 ? 80 : 77}, place);
    const Quantized expected = reference(x, format, scaling);
    expected.check(sn::quantize(x, format, {.scaling = scaling}));
    check_same(sn::dequantize(sn::quantize(x, format, {.scaling = scaling})), expected.restored);
    // Down the columns of a row-major matrix, and of a transposed one.
    for (const Tensor& turned : {sn::ascontiguousarray(sn::transpose(x)), sn::transpose(x)}) {
      sn::eval(turned);
      expected.check(sn::matrix_transpose(sn::quantize(turned, format, {.scaling = scaling, .axis = 0})));
    }
  });
}

TEST_CASE("quantize takes any float, fused or not, and dequantize gives any", "[scaled]") {
  const ScaledFormat format = GENERATE(formats());
  const sn::DType dtype = GENERATE(sn::DType::float16, sn::DType::bfloat16, sn::DType::float64);
  on_each_device([&](const Place& place) {
    const auto input = [&] { return sn::astype(sample({2, 3, 32}, place), dtype) * 1.1; };
    const Quantized expected = reference(input(), format, Scaling::per_row);
    const ScaledTensor x = sn::quantize(input(), format, {.scaling = Scaling::per_row});
    expected.check(x);
    CHECK(x.scale.shape() == sn::Shape{2, 3, 1});
    CHECK(sn::dequantize(x, dtype).dtype() == dtype);
    const sn::DType rounded = dtype == sn::DType::float64 ? sn::DType::float32 : dtype;
    check_same(sn::astype(sn::dequantize(x, dtype), rounded),
               sn::astype(sn::tensor(expected.restored), rounded).to_vector<double>());

    Place unfused = place;
    unfused.options.fuse = false;
    on(unfused,
       [&](const Place&) { expected.check(sn::quantize(input(), format, {.scaling = Scaling::per_row})); });
  });
}

TEST_CASE("a given scale is used, and what is then too large saturates", "[scaled]") {
  const ScaledFormat format = GENERATE(formats());
  on_each_device([&](const Place& place) {
    const Tensor x = sample({5, 48}, place);
    const Quantized expected = reference(x, format, Scaling::per_tensor, 0x1.4p-13F);
    expected.check(sn::quantize(x, format, {.scale = 0x1.4p-13}));
    expected.check(sn::quantize(x, format, {.scale = floats({0x1.4p-13F}, {}, place)}));
  });
}

TEST_CASE("NVFP4 rounds every tie to even, and reads every byte", "[scaled]") {
  Floats ties;
  for (const float tie : {0.25F, 0.75F, 1.25F, 1.75F, 2.5F, 3.5F, 5.0F}) {
    for (const float value : {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 6.0F), 0.0F})
      ties.insert(ties.end(), {value, -value});
    ties.resize(ties.size() + 8, 6);
  }
  Codes bytes, block_scales;
  Doubles values;
  for (int byte = 0; byte < 256; ++byte) {
    bytes.push_back(byte);
    if (byte % 8 == 0) block_scales.push_back(1 + byte / 8 * 4);
    for (const int code : {byte % 16, byte / 16})
      values.push_back(e2m1().value(code) * float8_of(e4m3).value(block_scales.back()));
  }
  on_each_place([&](const Place& place) {
    const Tensor x = floats(ties, place);
    reference(x, nvfp4, Scaling::per_tensor, 1).check(sn::quantize(x, nvfp4, {.scale = 1}));
    check_same(
        sn::dequantize({.values = from_codes(bytes, sn::DType::uint8, {256}, place),
                        .block_scales = from_codes(block_scales, sn::DType::float8_e4m3fn, {32}, place)},
                       sn::DType::bfloat16),
        values);
  });
}

TEST_CASE("zeros, tiny values and empty tensors are quantised without NaN", "[scaled]") {
  const ScaledFormat format = GENERATE(formats());
  const Scaling scaling = GENERATE(scalings());
  on_each_device([&](const Place& place) {
    const auto filled = [&](const sn::Shape& shape, double value) {
      return sn::quantize(sn::full(shape, value, {}, place.device), format, {.scaling = scaling});
    };
    check_same(sn::dequantize(filled({1, 16}, 0)), Doubles(16, 0));
    check_same(filled({1, 16}, 0).scale, {1});
    check_same(sn::dequantize(filled({1, 16}, 0x1p-134)), Doubles(16, 0x1p-134));
    for (const sn::Shape& shape : {sn::Shape{0, 32}, sn::Shape{3, 0}, sn::Shape{0, 0}}) {
      const ScaledTensor x = filled(shape, 2);
      check_same(x.scale, Doubles(scaling == Scaling::per_row ? shape[0] : 1, 1));
      CHECK(sn::dequantize(x).shape() == shape);
      check_same(sn::scaled_matmul(x, sn::matrix_transpose(x)), Doubles(shape[0] * shape[0], 0));
    }
    if (format != nvfp4) check_same(sn::dequantize(filled({}, -7)), {-7});
  });
}

TEST_CASE("NaN and infinity spoil what shares a computed scale, and no more under a given one", "[scaled]") {
  const ScaledFormat format = GENERATE(formats());
  on_each_place([&](const Place& place) {
    Floats values(96, 0);
    values[1] = static_cast<float>(no_number);
    values[32] = static_cast<float>(-infinite);
    const Tensor x = floats(values, {3, 32}, place);
    Doubles expected(96, 0);
    std::fill_n(expected.begin(), 64, no_number);
    check_same(sn::dequantize(sn::quantize(x, format, {.scaling = Scaling::per_row})), expected);
    check_same(sn::dequantize(sn::quantize(x, format)), Doubles(96, no_number));

    expected.assign(96, 0);
    std::fill_n(expected.begin() + (format == nvfp4 ? 0 : 1), format == nvfp4 ? 16 : 1, no_number);
    expected[32] = -2 * float8_of(format).largest() * (format == nvfp4 ? 6 : 1);
    check_same(sn::dequantize(sn::quantize(x, format, {.scale = 2})), expected);
  });
}

void check_product(const ScaledTensor& a, const ScaledTensor& b) {
  const Tensor product = sn::scaled_matmul(a, b);
  const Tensor x = sn::dequantize(a, sn::DType::float64), y = sn::dequantize(b, sn::DType::float64);
  const Tensor exact = sn::matmul(x, y);
  REQUIRE(product.shape() == exact.shape());
  CHECK(product.dtype() == sn::DType::float32);
  sn::eval(product);
  CHECK(sn::all(sn::abs(product - exact) <= 2e-6 * sn::matmul(sn::abs(x), sn::abs(y))).item<bool>());
}

TEST_CASE("scaled_matmul multiplies any two formats", "[scaled]") {
  const ScaledFormat left = GENERATE(formats()), right = GENERATE(formats());
  CAPTURE(left, right);
  on_each_device([&](const Place& place) {
    const std::int64_t depth = left == nvfp4 || right == nvfp4 ? 80 : 67;
    const Tensor x = sample({13, depth}, place), w = sample({21, depth}, place, 2);
    const ScaledTensor a = sn::quantize(x, left, {.scaling = Scaling::per_row}), b = sn::quantize(w, right);
    check_product(a, sn::matrix_transpose(b));
    sn::eval(parts_of(a));
    sn::eval(parts_of(b));
    compile_for_absent_gpu({sn::scaled_matmul(a, sn::matrix_transpose(b))});
    check_product(b, sn::matrix_transpose(a));
  });
}

TEST_CASE("scaled_matmul takes batches and vectors as matmul does", "[scaled]") {
  const ScaledFormat format = GENERATE(e4m3, nvfp4);
  const std::vector<std::pair<sn::Shape, sn::Shape>> shapes{
      {{2, 1, 3, 32}, {4, 32, 5}}, {{32}, {2, 32, 3}}, {{2, 3, 32}, {32}}, {{32}, {32}}, {{1, 16}, {16, 1}}};
  on_each_device([&](const Place& place) {
    for (const auto& [left, right] : shapes) {
      INFO(left << " by " << right);
      check_product(sn::quantize(sample(left, place), format, {.scaling = Scaling::per_row}),
                    sn::quantize(sample(right, place, 2), format,
                                 {.scaling = Scaling::per_row, .axis = right.size() > 1 ? -2 : 0}));
    }
  });
}

TEST_CASE("scales may be numbers or lack leading axes", "[scaled]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats({1, 2, 3, 4}, {2, 2}, place);
    const ScaledTensor a{sn::astype(x, sn::DType::float8_e4m3fn), 2};
    const ScaledTensor b{sn::astype(x, sn::DType::float8_e5m2), floats({1, 10}, place)};
    check_same(sn::scaled_matmul(a, b), {14, 200, 30, 440});
    check_same(sn::scaled_matmul(a, b, {.dtype = sn::DType::float8_e4m3fn}), {14, 192, 30, 448});
    check_same(sn::dequantize(sn::matrix_transpose(b)), {1, 3, 20, 40});
    check_same(sn::scaled_matmul(sn::matrix_transpose(b), {a.values}), {10, 14, 140, 200});
  });
}

TEST_CASE("a scaled tensor is a parameter and a result of jit", "[scaled]") {
  const ScaledFormat format = GENERATE(formats());
  on_each_device([&](const Place& place) {
    const auto computed = sn::jit([](const Tensor& x, ScaledFormat to) { return sn::quantize(x, to); });
    const auto given = sn::jit(
        [&](const Tensor& x, const Tensor& scale) { return sn::quantize(x, format, {.scale = scale}); });
    const auto fixed = sn::jit([&](const Tensor& x) { return sn::quantize(x, format, {.scale = 0.5}); });
    const auto gram =
        sn::jit([](const ScaledTensor& x) { return sn::scaled_matmul(x, sn::matrix_transpose(x)); });
    const Tensor x = sample({3, 32}, place);
    reference(x, format, Scaling::per_tensor).check(computed(x, format));
    reference(x, format, Scaling::per_tensor, 0.5).check(fixed(x));
    for (const float scale : {0.5F, 0.3F})
      reference(x, format, Scaling::per_tensor, scale).check(given(x, scale));

    ScaledTensor q = given(x, 1.0);
    const Tensor once = gram(q);
    check_same(once, sn::scaled_matmul(q, sn::matrix_transpose(q)).to_vector<double>());
    q.scale = 2.0;
    CHECK(cost_of([&] { gram(q); }).plans == 0);
    check_same(gram(q), (once * 4).to_vector<double>());
  });
}

TEST_CASE("quantising and dequantising fuse", "[scaled]") {
  const std::string target = GENERATE(from_range(targets()));
  const ScaledFormat format = GENERATE(formats());
  CAPTURE(target, format);
  const Tensor input = sn::empty({2048, 1024}, sn::DType::bfloat16), x = sn::silu(input);
  const std::int64_t bytes = format == nvfp4 ? x.size() / 2 + x.size() / 16 : x.size();

  const Tensors given = parts_of(sn::quantize(x, format, {.scale = sn::empty({})}));
  CHECK(only_kernel(given, target).bytes_written == bytes);
  const Tensors per_row = parts_of(sn::quantize(x, format, {.scaling = Scaling::per_row}));
  CHECK(kernel_count(per_row, target) == (format == nvfp4 ? 2 : 1));
  const Tensors per_tensor = parts_of(sn::quantize(input, format));
  const sn::Explanation plan = sn::explain(per_tensor, {.target = target});
  INFO(plan);
  CHECK(plan.kernels.size() == kernel_count({sn::max(sn::abs(input))}, target) + 1);
  CHECK(plan.temporary_bytes < x.size() / 64);

  ScaledTensor stored{sn::empty(given[0].shape(), given[0].dtype())};
  if (format == nvfp4) stored.block_scales = sn::empty(given[2].shape(), given[2].dtype());
  const Tensors restored{sn::dequantize(stored) + input};
  CHECK(only_kernel(restored, target).bytes_read == bytes + 2 * x.size());
  CHECK(sn::dequantize(sn::matrix_transpose(stored)).strides() == sn::Strides{1, 1024});
  if (format != nvfp4)
    CHECK(kernel_count({sn::scaled_matmul(stored, sn::matrix_transpose(stored))}, target) == 1);
  if (target == "sm_90")
    for (const Tensors& outputs : {given, per_row, per_tensor, restored}) compile_for_absent_gpu(outputs);
}

TEST_CASE("parts that do not fit are errors that give their shapes", "[scaled]") {
  const Tensor x = sn::empty({4, 32}), values = sn::empty({4, 32}, sn::DType::float8_e4m3fn);
  CHECK_ERROR(sn::quantize({}, e4m3), ValueError, "quantize");
  CHECK_ERROR(sn::quantize(values, e4m3), DTypeError, "quantize", "astype");
  CHECK_ERROR(sn::quantize(sn::arange(3), e4m3), DTypeError, "int64");
  CHECK_ERROR(sn::quantize(x, ScaledFormat{9}), ValueError, "9", "ScaledFormat");
  CHECK_ERROR(sn::quantize(x, e4m3, {.scaling = Scaling{9}}), ValueError, "9", "Scaling");
  CHECK_ERROR(sn::quantize(x, e4m3, {.axis = 2}), ShapeError, "quantize", "2");
  CHECK_ERROR(sn::quantize(x, nvfp4, {.axis = 0}), ShapeError, "multiple of 16", "[4, 32]");
  CHECK_ERROR(sn::quantize(1.0, nvfp4), ShapeError, "quantize");
  for (const double scale : {0.0, -1.0, 1e-60, 1e60, no_number})
    CHECK_ERROR(sn::quantize(x, e4m3, {.scale = scale}), ValueError, "positive and finite");
  CHECK_ERROR(sn::quantize(x, e4m3, {.scale = sn::empty({4})}), ShapeError, "[4]", "[4, 32]");
  CHECK_ERROR(sn::quantize(x, nvfp4, {.scale = sn::empty({32})}), ShapeError, "[32]", "[4, 32]", "vary");

  const Tensor bytes = sn::empty({4, 16}, sn::DType::uint8);
  CHECK_ERROR(sn::dequantize({}), ValueError, "dequantize");
  CHECK_ERROR(sn::dequantize({bytes}), DTypeError, "uint8 [4, 16]", "block scales");
  CHECK_ERROR(sn::dequantize({values}, sn::DType::int32), DTypeError, "int32");
  CHECK_ERROR(sn::dequantize({values, sn::empty({1, 4, 1})}), ShapeError, "[1, 4, 1]", "[4, 32]");
  CHECK_ERROR(sn::dequantize({values, sn::empty({4, 1}, sn::DType::float64)}), DTypeError, "float64 [4, 1]");
  CHECK_ERROR(sn::dequantize({bytes, 1, values}), ShapeError, "[4, 16]", "[4, 32]");
  CHECK_ERROR(sn::dequantize({bytes, 1, sn::empty({4, 2})}), DTypeError, "float32 [4, 2]");
  CHECK_ERROR(sn::matrix_transpose(ScaledTensor{sn::reshape(values, {-1})}), ShapeError, "matrix_transpose");

  const Tensor turned = sn::matrix_transpose(values);
  CHECK_ERROR(sn::scaled_matmul({values}, sn::quantize(x, nvfp4)), ShapeError, "[4, 32] and [4, 32]");
  CHECK_ERROR(sn::scaled_matmul({x}, {turned}), DTypeError, "scaled_matmul", "float32 [4, 32]");
  CHECK_ERROR(sn::scaled_matmul({values, sn::empty({32})}, {turned}), ShapeError, "vary", "[32]", "[4, 32]");
  CHECK_ERROR(sn::scaled_matmul({values}, {turned, sn::empty({32, 1})}), ShapeError, "[32, 1]", "[32, 4]");
}

}  // namespace
}  // namespace test
