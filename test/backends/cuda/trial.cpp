#include "test/backends/cuda/trial.hpp"

#include "backends/cuda/backend.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/executable.hpp"
#include "ir/float8.hpp"
#include "test/support/catch.hpp"
#include "test/support/interpret.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <utility>

namespace sinter::cuda::testing {
namespace {

using cpu::testing::Array;
using ir::Op;
using ir::Scalar;
using Id = Trial::Id;

void report_skip(std::string_view what) {
  static std::string last;
  const std::string name = Catch::getResultCapture().getCurrentTestName();
  if (std::exchange(last, name) != name) fmt::print("skipped, {}: {}\n", what, name);
}

std::vector<Scalar> special_values(DType dtype) {
  std::vector<Scalar> values;
  if (!ir::is_float(dtype)) {
    for (const std::int64_t value :
         {ir::lowest(dtype), ir::highest(dtype), 0L, 1L, -1L, 7L, -7L, 16777217L}) {
      values.push_back(Scalar::of_int(dtype, value));
    }
    return values;
  }
  constexpr double infinity = std::numeric_limits<double>::infinity();
  // The last four lie halfway between narrow floats.
  for (const double value : {0.0, -0.0, 1.0, -1.0, 0.5, -2.5, infinity, -infinity, std::nan(""), 1e-42,
                             3.4e38, -100.0, 65520.0, 0x1p-25, 1 + 0x1p-8, 1 + 0x3p-8}) {
    values.push_back(Scalar::of_float(dtype, value));
  }
  return values;
}

bool matches(Scalar actual, Scalar expected, Tolerance tolerance) {
  if (actual == expected) return true;
  if (!ir::is_float(actual.dtype)) return false;
  const double a = actual.as_float();
  const double b = expected.as_float();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (a == b) return tolerance.either_zero;
  const auto [low, high] = std::minmax(actual.bits, expected.bits);
  return std::cmp_less_equal(high - low, tolerance.ulps);
}

std::string first_difference(const Array& actual, const Array& expected, Tolerance tolerance) {
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    if (matches(actual[i], expected[i], tolerance)) continue;
    return fmt::format("{} element {} is {}, not {}", ir::info(actual[i].dtype).name, i, to_string(actual[i]),
                       to_string(expected[i]));
  }
  return "none";
}

}  // namespace

std::unique_ptr<runtime::Queue> open_gpu() {
  if (backend().is_available(0, {})) return backend().open(0, {});
  report_skip("no GPU");
  return nullptr;
}

bool has_compiler() {
  try {
    return compiler_generation() > 0;
  } catch (const DeviceError&) {
    report_skip("no NVRTC");
    return false;
  }
}

const runtime::Target& target(const std::string& name) { return *backend().find_target(name); }

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes(ir::dtype_table.size());
  for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i);
  std::erase_if(dtypes, ir::is_float8);  // loops never hold these
  return dtypes;
}

std::vector<Scalar> samples(DType dtype, int count) {
  std::vector<Scalar> values = special_values(dtype);
  std::mt19937_64 random(count);
  while (std::ssize(values) < count) {
    const auto bits = static_cast<std::int64_t>(dtype == DType::bool_ ? random() & 1 : random());
    const double number = std::ldexp(static_cast<double>(bits), static_cast<int>(random() % 16) - 70);
    values.push_back(ir::is_float(dtype) ? Scalar::of_float(dtype, number) : Scalar::of_int(dtype, bits));
  }
  values.resize(count);
  return values;
}

Trial::Trial(int threads, int blocks, int cluster) : blocks_(blocks) {
  loops.threads = threads;
  loops.cluster = cluster;
}

int Trial::source(const std::vector<Scalar>& elements) {
  const int buffer = global({elements.front().dtype, elements});
  loops.buffers[buffer].written = false;
  return buffer;
}

int Trial::destination(std::string name, DType dtype, int count, Tolerance tolerance) {
  const int buffer = global({dtype, samples(dtype, count)});
  expectations_[buffer] = {std::move(name), tolerance};
  return buffer;
}

Id Trial::lanewise(Op op, SmallVector<Id, 4> operands) {
  int lanes = 1;
  for (const Id operand : operands) lanes = std::max(lanes, type(operand).lanes);
  for (Id& operand : operands) operand = splat(operand, lanes / type(operand).lanes);
  return this->op(op, operands);
}

Place Trial::own_elements(int buffer, int lanes) {
  return {.buffer = buffer,
          .offset = times(global_thread(), lanes),
          .alignment = std::min(16, lanes * ir::bytes_of(loops.buffers[buffer].dtype))};
}

Id Trial::read(const std::vector<Scalar>& elements, int lanes) {
  if (elements.front().dtype != DType::bool_) return load(own_elements(source(elements), lanes), lanes);
  std::vector<Scalar> bytes = elements;
  for (Scalar& byte : bytes) byte.dtype = DType::uint8;
  return op(Op::ne, {read(bytes, lanes), integer(0, {DType::uint8, lanes})});
}

void Trial::write(std::string name, Id value, Tolerance tolerance) {
  if (type(value).dtype == DType::bool_) value = cast(value, DType::uint8);
  const auto [dtype, lanes] = type(value);
  const int buffer = destination(std::move(name), dtype, blocks_ * loops.threads * lanes, tolerance);
  store(own_elements(buffer, lanes), value);
}

void Trial::compare(runtime::Queue& queue, const runtime::Executable& kernel,
                    const std::vector<Array>& expected) const {
  std::vector<Array> actual = arrays;
  const auto host_address = [&](int buffer) { return reinterpret_cast<void*>(actual[buffer].word()); };
  const auto bytes = [&](int buffer) {
    return actual[buffer].size() * ir::bytes_of(loops.buffers[buffer].dtype);
  };
  std::vector<runtime::Allocation> memory(actual.size());
  std::vector<std::uint64_t> device_words = words;
  for (int buffer = 0; buffer < std::ssize(actual); ++buffer) {
    if (loops.buffers[buffer].space != ir::Space::global) continue;
    memory[buffer] = queue.allocate(bytes(buffer));
    queue.upload(memory[buffer].get(), host_address(buffer), bytes(buffer));
    device_words[loops.buffers[buffer].word_or_count] = reinterpret_cast<std::uint64_t>(memory[buffer].get());
  }
  queue.launch(kernel, device_words, blocks_);

  for (const auto& [buffer, expectation] : expectations_) {
    queue.download(host_address(buffer), memory[buffer].get(), bytes(buffer));
    INFO(expectation.name);
    CHECK(first_difference(actual[buffer], expected[buffer], expectation.tolerance) == "none");
  }
}

void Trial::check() const {
  std::vector<Array> expected = arrays;
  ::test::interpret(loops, words_for(expected), blocks_);
  if (!has_compiler()) return;
  const auto queue = open_gpu();
  const bool can_run = queue && (loops.cluster == 1 || std::stoi(queue->target().name().substr(3)) >= 90);
  const runtime::Target& chosen = can_run ? queue->target() : target("sm_90");
  const auto kernel = chosen.load(chosen.image(loops));
  REQUIRE(kernel != nullptr);
  if (can_run) compare(*queue, *kernel, expected);

  if (target("sm_90").source(loops).find("__CUDA_ARCH__") == std::string::npos || loops.cluster > 1) return;
  INFO("as compiled for sm_75");
  // The driver compiles PTX for whichever GPU it has.
  const Executable oldest({.architecture = 75,
                           .generation = compiler_generation(),
                           .words = loops.words,
                           .block = {loops.threads, 1, 1},
                           .cubin = target("sm_75").assembly(loops)});
  if (can_run) compare(*queue, oldest, expected);
}

}  // namespace sinter::cuda::testing
