// Functions that are exported to a file, and loaded again.
#include "test/support/exported_layer.hpp"
#include "test/support/folder.hpp"
#include "test/support/plans.hpp"

#include <fstream>
#include <thread>

namespace test {
namespace {

using sn::ExportedFunction;
using sn::Tensor;
using sn::testing::TemporaryFolder;

// The interpreter has no machine code to store.
void on_each_compiler(const Body& body) {
  on_each_place([&](const Place& place) {
    if (place.options.cpu_isa != sn::CpuIsa::interpreter) body(place);
  });
}

bool can_compile() { return sn::is_available(sn::CpuIsa::portable); }

Tensor random_floats(const sn::Shape& shape, const Place& place) {
  return build({Random(shape[0]).reals(float32, Ints(shape.begin(), shape.end()))}, place.device)[0];
}

void check_same(const Tensors& got, const Tensors& wanted) {
  REQUIRE(got.size() == wanted.size());
  for (std::size_t k = 0; k < got.size(); ++k) {
    CHECK(got[k].dtype() == wanted[k].dtype());
    CHECK(got[k].device() == wanted[k].device());
    CHECK(got[k].shape() == wanted[k].shape());
    CHECK(got[k].strides() == wanted[k].strides());
    CHECK((values_of(got[k]) == values_of(wanted[k])));
  }
}

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

ExportedFunction from_bytes(const std::string& bytes) {
  return ExportedFunction(std::as_bytes(std::span(bytes)));
}

TEST_CASE("an exported function gives the jit function's bits at every size, and compiles nothing",
          "[export]") {
  const TemporaryFolder folder;
  const sn::CustomKernel kernel(polynomial());
  on_each_compiler([&](const Place& place) {
    const auto function = layer(kernel, place.device);
    const Tensor example = sn::placeholder({1, layer_inputs}, float32, place.device);
    function.export_to(folder / "a layer.sinter", example, 0.0, {.dynamic = {{{{example, 0}}, 0, 150}}});

    ExportedFunction loaded;
    CHECK(cost_of([&] {
            loaded = ExportedFunction(folder / "a layer.sinter", {.kernels = {kernel}});
          }).compiles == 0);
    for (int batch = 0; batch <= 150; batch += batch < 10 ? 1 : 7) {
      INFO(batch);
      const Tensor x = random_floats({batch, layer_inputs}, place);
      sn::eval(x);
      Tensors got;
      const Cost cost = cost_of([&] { got = loaded(x, 0.3); });
      CHECK(cost.compiles + cost.plans == 0);
      check_same(got, function(x, 0.3));
    }
  });
}

TEST_CASE("any axes may be dynamic, several at once and in steps", "[export]") {
  const TemporaryFolder folder;
  const auto function = sn::jit([](const Tensor& x, const Tensor& rows, const Tensor& index) {
    const Tensor scores = sn::softmax(x * rows, -1);
    return Tensors{sn::cumsum(sn::flip(scores), 0), sn::take(scores, index, 1) / sn::size(x, 1), sn::var(x)};
  });
  on_each_compiler([&](const Place& place) {
    if (place.name == "portable") return;
    const Tensor x = sn::transpose(sn::placeholder({3, 2}, float32, place.device));
    const Tensor rows = sn::placeholder({2, 1}, float32, place.device),
                 index = sn::tensor({0, -1}).to(place.device);
    function.export_to(folder / "f", x, rows, index,
                       {.dynamic = {{{{x, -1}}, 8, 40, 16}, {{{x, 0}, {rows, 0}}, 3, 4}}});
    const ExportedFunction loaded(folder / "f");
    CHECK(
        loaded.signature().starts_with("(float32 [n0, n1], float32 [n0, 1], int32 [2]), n0 from 3 to 4, n1 "
                                       "from 8 to 40 in steps of 16 for "));
    for (const int m : {3, 4}) {
      for (const int n : {8, 24, 40}) {
        const Tensor values = sn::transpose(random_floats({n, m}, place)),
                     scales = random_floats({m, 1}, place);
        check_same(loaded(values, scales, index), function(values, scales, index));
        CHECK_ERROR(values_of(loaded(values, scales, index + 99)[1]), IndexError, std::to_string(n));
      }
    }
  });
}

TEST_CASE("a wide range of sizes makes a small file", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  const auto function = sn::jit([](const Tensor& x) { return sn::sum(x * x + 1); });
  const Tensor example = sn::placeholder({1, 3});
  function.export_to(folder / "f", example, {.dynamic = {{{{example, 0}}, 1, 30'000}}});
  CHECK(contents_of(folder / "f").size() < 50'000);
  const ExportedFunction loaded(folder / "f");
  const Tensor x = quarters({30'000, 3}, 2);
  Random random;
  for (int k = 0; k < 200; ++k) {
    const Tensor some = sn::slice(x, 0, 0, k == 0 ? 30'000 : random.between(1, 30'000));
    REQUIRE(loaded(some)[0].item<float>() == function(some).item<float>());
  }
}

TEST_CASE("an exported function writes its arguments and its own copy of what it captured", "[export]") {
  const TemporaryFolder folder;
  const sn::CustomKernel adder(accumulate());
  on_each_compiler([&](const Place& place) {
    const Tensor count = floats({10}, place);
    const auto step = sn::jit([&](const Tensor& total, const Tensor& x, int times) {
      sn::assign(count, count + times);
      adder(total, x * floats({1, 2, 3}, place));
      return Tensors{count, sn::slice(total, 0, 1), 7, sn::slice(x, 0, 0, 0)};
    });
    const Tensor example = sn::placeholder({3}, float32, place.device);
    step.export_to(folder / "f", example, example, 2);
    const ExportedFunction loaded(folder / "f", {.kernels = {adder}});

    // The second pair of slices is aligned less well than the kernels assume.
    const Tensor totals = floats({0, 0, 0, 5, 5, 5}, place), x = floats({1, 1, 1, 2, 2, 2}, place);
    loaded(sn::slice(totals, 0, 0, 3), sn::slice(x, 0, 0, 3));
    const Tensors results = loaded(sn::slice(totals, 0, 3), sn::slice(x, 0, 3));
    CHECK(values_of(totals) == Values{1, 2, 3, 7, 9, 11});
    CHECK(values_of(results[0]) == Values{14});
    CHECK(results[1].data<float>() == totals.data<float>() + 4);
    CHECK(results[2].item<int>() == 7);
    CHECK(results[3].shape() == sn::Shape{0});
    CHECK(results[3].device() == place.device);
    CHECK(values_of(count) == Values{10});

    const std::array<float, 3> constant{};
    CHECK_ERROR(loaded(sn::slice(totals, 0, 0, 3), sn::slice(totals, 0, 2, 5)), ValueError, "shares memory");
    if (!place.is_gpu())
      CHECK_ERROR(loaded(sn::borrow(constant.data(), {3}), sn::slice(x, 0, 3)), ValueError, "const");
  });
}

TEST_CASE("a write leaves the gaps in an argument alone, however that is aligned", "[export]") {
  const TemporaryFolder folder;
  const auto step = sn::jit([](const Tensor& column) { sn::assign(column, column + 10); });
  on_each_compiler([&](const Place& place) {
    const Tensor pairs = floats({1, 2, 3, 4}, place), even = sn::slice(pairs, 0, 0, 4, 2),
                 odd = sn::slice(pairs, 0, 1, 4, 2);
    step.export_to(folder / "even", even);
    step.export_to(folder / "odd", odd);
    CHECK_ERROR(ExportedFunction(folder / "even")(odd), ValueError, "gaps", "16 bytes");
    for (const Tensor& column : {even, odd, odd}) ExportedFunction(folder / "odd")(column);
    CHECK(values_of(pairs) == Values{11, 22, 13, 24});
  });
}

TEST_CASE("memory that the body asks for does not go into the file", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  const Tensor x = sn::placeholder({1});
  sn::jit([](const Tensor& in) {
    const Tensor both = sn::empty({2, in.shape(0)});
    for (const int row : {0, 1}) sn::assign(sn::slice(both, 0, row, row + 1), in + row);
    return both;
  }).export_to(folder / "f", x, {.dynamic = {{{{x, 0}}, 10'000, 10'010}}});
  CHECK(contents_of(folder / "f").size() < 20'000);
  CHECK(sn::sum(ExportedFunction(folder / "f")(sn::ones({10'005}))[0]).item<float>() == 3 * 10'005);
}

TEST_CASE("threads may call one exported function at once", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  const Tensor example = sn::placeholder({1});
  sn::jit([](const Tensor& x) {
    return sn::sum(x);
  }).export_to(folder / "f", example, {.dynamic = {{{{example, 0}}, 1, 100}}});
  const ExportedFunction loaded(folder / "f");
  const Tensor ones = sn::tensor(std::vector<float>(100, 1));
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads)
      thread = std::jthread([&] {
        for (int n = 1; n <= 100; ++n)
          right += loaded(sn::slice(ones, 0, 0, n))[0].item<double>() == n ? 1 : 0;
      });
  }
  CHECK(right == 400);
}

TEST_CASE("arguments that a file was not exported for are refused", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  const Tensor a = sn::placeholder({2, 3}), b = sn::placeholder({2, 1});
  const auto function = sn::jit([](const Tensor& x, const Tensor& y, const Tensor& n) { return x * y + n; });
  function.export_to(folder / "f", a, b, 1.0, {.dynamic = {{{{a, 0}, {b, 0}}, 2, 8, 2}}});
  const ExportedFunction loaded(folder / "f");
  const Tensor x = sn::ones({4, 3}), y = sn::ones({4, 1});
  CHECK(values_of(loaded(x, y, 2)[0]) == Values(12, 3));
  CHECK_ERROR(loaded(x, y), ValueError, "3 arguments", "float32 [n0, 3]");
  CHECK_ERROR(loaded(sn::ones({4, 3}, float64), y, 1), DTypeError, "argument 0", "float32 [n0, 3]",
              "float64 [4, 3]");
  CHECK_ERROR(loaded(x, 1, 1), DTypeError, "argument 1", "a number");
  CHECK_ERROR(loaded(x, y, sn::sum(x)), DTypeError, "argument 2", "a number of float64");
  CHECK_ERROR(loaded(sn::ones({4, 4}), y, 1), ShapeError, "argument 0", "[4, 4]");
  CHECK_ERROR(loaded(sn::ones({12}), y, 1), ShapeError, "argument 0", "[12]");
  CHECK_ERROR(loaded(x, sn::ones({6, 1}), 1), ShapeError, "argument 1", "n0 = 4");
  for (const int n : {0, 5, 10})
    CHECK_ERROR(loaded(sn::ones({n, 3}), sn::ones({n, 1}), 1), ShapeError, "from 2 to 8 in steps of 2");
  CHECK_ERROR(loaded(sn::transpose(sn::ones({3, 4})), y, 1), ValueError, "strides", "[3, 1]", "[1, 4]");
  CHECK_ERROR(loaded(sn::placeholder({4, 3}), y, 1), ValueError, "placeholder");
  CHECK_ERROR(loaded(Tensor(), y, 1), ValueError, "ExportedFunction");
  CHECK_ERROR(sn::jit([&](const Tensor& in) { return loaded(in, y, 1); })(x), TraceError, "jit");
  CHECK_ERROR(ExportedFunction()(x), ValueError, "holds nothing");
}

TEST_CASE("an export that cannot work is refused, and leaves an older file as it was", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  const Tensor x = sn::placeholder({4, 6});
  const auto function = sn::jit([](const Tensor& in) { return sn::reshape(in + 1, {2, -1}); });
  function.export_to(folder / "f", x);
  const std::string before = contents_of(folder / "f");
  const auto with = [&](const sn::ExportOptions& options) { function.export_to(folder / "f", x, options); };
  CHECK_ERROR(with({.dynamic = {{.axes = {{x, 0}}}}}), ValueError, "least <= most");
  CHECK_ERROR(with({.dynamic = {{{{x, 0}}, 1, 5, 0}}}), ValueError, "step");
  CHECK_ERROR(with({.dynamic = {{{{x, 2}}, 1, 5}}}), ShapeError, "axis");
  CHECK_ERROR(with({.dynamic = {{{{x, 0}, {x, -2}}, 1, 5}}}), ValueError, "twice");
  CHECK_ERROR(with({.dynamic = {{{{sn::placeholder({4}), 0}}, 1, 5}}}), ValueError, "none of the arguments");
  CHECK_ERROR(with({.dynamic = {{{{x, 0}}, 0, INT64_MAX}}}), ValueError, "16777216", "step");
  CHECK_ERROR(with({.dynamic = {{{{x, 0}}, 1, 5000}, {{{x, 1}}, 1, 5000}}}), ValueError, "16777216");
  CHECK_ERROR(with({.dynamic = {{{{x, 0}, {x, 1}}, 2, 3}}}), ShapeError, "reshape", "dynamic sizes [3]");
  CHECK_ERROR(with({.target = "z80"}), DeviceError, "z80");
  CHECK_ERROR(with({.target = "interpreter"}), DeviceError, "cannot be stored");
  const Tensor strided = sn::slice(x, 1, 0, 4);
  CHECK_ERROR(function.export_to(folder / "f", strided, {.dynamic = {{{{strided, 0}}, 1, 5}}}), ValueError,
              "dense");
  const Tensor flipped = sn::flip(x);
  CHECK_ERROR(function.export_to(folder / "f", flipped, {.dynamic = {{{{flipped, 0}}, 1, 5}}}), ValueError,
              "flipped");
  std::array<float, 30> state{};
  const auto accumulates = sn::jit([&](const Tensor& in) {
    const Tensor totals = sn::borrow(state.data(), in.shape());
    sn::assign(totals, totals + in);
  });
  CHECK_ERROR(accumulates.export_to(folder / "f", x, {.dynamic = {{{{x, 0}}, 1, 5}}}), ValueError,
              "shares memory");
  const sn::CustomKernel first(polynomial()), second(polynomial());
  const auto namesakes =
      sn::jit([&](const Tensor& in) { return second(first(in, std::nullopt, 1, 1)[0], std::nullopt, 1, 1); });
  CHECK_ERROR(namesakes.export_to(folder / "f", x), ValueError, "several", "polynomial");
  CHECK_ERROR(function.export_to(folder / "no/f", x), FileError, "no/f");
  CHECK(contents_of(folder / "f") == before);
  CHECK(folder.files().size() == 1);
}

TEST_CASE("a file that is missing, damaged or newer is refused", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  sn::jit([](const Tensor& x) { return x + 1; }).export_to(folder / "f", sn::placeholder({3}));
  const std::string bytes = contents_of(folder / "f");
  CHECK(values_of(from_bytes(bytes)(sn::tensor({1.f, 2.f, 3.f}))[0]) == Values{2, 3, 4});

  CHECK_ERROR(ExportedFunction(folder / "absent"), FileError, "absent");
  CHECK_ERROR(ExportedFunction(folder.path()), FileError, folder.path());
  CHECK_ERROR(from_bytes("#!/bin/sh\n"), FileError, "not an exported function");
  CHECK_ERROR(from_bytes(bytes + '\n'), FileError, "past its end");
  std::string newer = bytes;
  newer[8] = 77;
  CHECK_ERROR(from_bytes(newer), FileError, "version 77");
  for (std::size_t k = 0; k < bytes.size(); k += k < 40 ? 1 : 37) {
    CHECK_ERROR(from_bytes(bytes.substr(0, k)), FileError, "truncated");
    std::string flipped = bytes;
    flipped[k] ^= 1;
    CHECK_THROWS_AS(from_bytes(flipped), sn::FileError);
  }
}

TEST_CASE("a file is for one kind of processor, which need not be there to export it", "[export]") {
  const TemporaryFolder folder;
  const sn::CustomKernel kernel(polynomial());
  if (can_compile() && !sn::is_available(sn::CpuIsa::avx512)) {
    export_layer(folder / "wide", kernel, "avx512", 8, 9);
    CHECK_ERROR(ExportedFunction(folder / "wide", {.kernels = {kernel}}), DeviceError, "avx512");
  }
  if (!compiles_for_absent_gpu() && !sn::is_available(sn::Device::cuda())) return;
  export_layer(folder / "gpu", kernel, "sm_80", 8, 9);
  CHECK_ERROR(ExportedFunction(folder / "gpu", {.device = sn::Device::cpu()}), DeviceError, "sm_80", "cpu");
  if (compiles_for_absent_gpu()) CHECK_ERROR(ExportedFunction(folder / "gpu"), DeviceError, "cuda");
}

TEST_CASE("the host supplies the CPU functions of a file's custom kernels", "[export]") {
  if (!can_compile()) return;
  const TemporaryFolder folder;
  export_layer(folder / "f", sn::CustomKernel(polynomial()), "", 2, 2);
  const auto with = [&](const sn::KernelDefinition& definition) {
    return ExportedFunction(folder / "f", {.kernels = {sn::CustomKernel(definition)}});
  };
  CHECK(with(polynomial())(quarters({2, layer_inputs}, 1), 0)[1].to_vector<float>() ==
        std::vector<float>(16, -2));
  CHECK_ERROR(with(accumulate()), ValueError, "polynomial", "LoadOptions::kernels");
  sn::KernelDefinition changed = polynomial();
  std::swap(changed.parameters[0], changed.parameters[1]);
  CHECK_ERROR(with(changed), ValueError, "other parameters");
  changed = polynomial();
  changed.parameters[0] = sn::param::Update{"x", float32};
  CHECK_ERROR(with(changed), ValueError, "other parameters");
  const sn::CustomKernel kernel(polynomial());
  CHECK_ERROR(ExportedFunction(folder / "f", {.kernels = {kernel, kernel}}), ValueError, "several");
}

}  // namespace
}  // namespace test
