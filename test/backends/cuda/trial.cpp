#include "test/backends/cuda/trial.hpp"

#include "backends/cpu/interpreter.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/executable.hpp"
#include "test/support/catch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <utility>

namespace sinter::cuda::test {
namespace {

using ir::Code;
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
  loops_.threads = threads;
  loops_.cluster = cluster;
}

int Trial::global(std::string name, const std::vector<Scalar>& elements, bool written, Tolerance tolerance) {
  const DType dtype = elements.front().dtype;
  Bytes bytes(elements.size() * ir::bytes_of(dtype));
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i].store(&bytes[i * ir::bytes_of(dtype)]);
  loops_.buffers.push_back({ir::Space::global, dtype, loops_.words++, written});
  words_.push_back(0);
  arrays_.push_back({std::move(name), loops_.buffers.back(), tolerance, std::move(bytes)});
  return static_cast<int>(loops_.buffers.size()) - 1;
}

int Trial::input(const std::vector<Scalar>& elements) { return global("an input", elements, false, {}); }

int Trial::output(std::string name, DType dtype, int count, Tolerance tolerance) {
  return global(std::move(name), samples(dtype, count), true, tolerance);
}

int Trial::shared(DType dtype, int count) {
  loops_.buffers.push_back({ir::Space::shared, dtype, count, true});
  return static_cast<int>(loops_.buffers.size()) - 1;
}

Id Trial::emit(ir::Instr instr) {
  loops_.instrs.push_back(std::move(instr));
  return static_cast<Id>(loops_.instrs.size()) - 1;
}

Id Trial::constant(Scalar value) { return emit({.type = {value.dtype}, .immediate = value.bits}); }

Id Trial::integer(std::int64_t value, DType dtype) { return constant(Scalar::of_int(dtype, value)); }

Id Trial::argument(Scalar value) {
  // Only the low bytes count.
  words_.push_back(value.bits | (~std::uint64_t{0xff} << (ir::bits_of(value.dtype) - 8)));
  return emit({.code = Code::argument,
               .type = {value.dtype},
               .immediate = static_cast<std::uint64_t>(loops_.words++)});
}

Id Trial::thread() { return emit({.code = Code::thread, .type = {DType::int32}}); }

Id Trial::block() { return emit({.code = Code::block, .type = {DType::int32}}); }

Id Trial::global_thread() { return scaled(block(), loops_.threads, thread()); }

Id Trial::lane(int lanes) { return emit({.code = Code::lane, .type = {DType::int32, lanes}}); }

Id Trial::splat(Id scalar, int lanes) {
  if (type(scalar).lanes == lanes) return scalar;
  return emit({.code = Code::splat, .type = {type(scalar).dtype, lanes}, .operands = {scalar}});
}

Id Trial::op(Op op, std::initializer_list<Id> operands) {
  ir::Instr instr{.code = Code::op, .op = op};
  instr.type.dtype = info(op).rule == ir::TypeRule::compare ? DType::bool_ : type(operands.end()[-1]).dtype;
  for (const Id operand : operands) instr.type.lanes = std::max(instr.type.lanes, type(operand).lanes);
  for (const Id operand : operands) instr.operands.push_back(splat(operand, instr.type.lanes));
  return emit(instr);
}

Id Trial::convert(Op op, Id value, DType to) {
  return emit({.code = Code::op, .op = op, .type = {to, type(value).lanes}, .operands = {value}});
}

Id Trial::scaled(Id a, int factor, Id b) {
  const Id product = op(Op::mul, {a, integer(factor, type(a).dtype)});
  return b < 0 ? product : op(Op::add, {product, b});
}

Id Trial::shuffle(std::initializer_list<Id> operands, std::vector<int> picks) {
  const ir::Type shuffled{type(*operands.begin()).dtype, static_cast<int>(picks.size())};
  return emit({.code = Code::shuffle, .type = shuffled, .operands = operands, .picks = std::move(picks)});
}

Id Trial::exchange(Id value, Id thread) {
  return emit({.code = Code::exchange, .type = type(value), .operands = {value, thread}});
}

ir::Instr Trial::access(Code code, const Address& address, int lanes) {
  const Id mask = address.mask < 0 ? integer(1, DType::bool_) : address.mask;
  return {.code = code,
          .type = {loops_.buffers[address.buffer].dtype, lanes},
          .operands = {address.offset, integer(address.displacement, type(address.offset).dtype), mask},
          .buffer = address.buffer,
          .alignment = address.alignment};
}

Id Trial::load(const Address& address, int lanes) { return emit(access(Code::load, address, lanes)); }

Id Trial::load_peer(const Address& address, Id rank) {
  ir::Instr instr = access(Code::load_peer, address, 1);
  instr.operands.push_back(rank);
  return emit(instr);
}

void Trial::store(const Address& address, Id value, bool streaming) {
  ir::Instr instr = access(Code::store, address, type(value).lanes);
  instr.operands.push_back(value);
  instr.streaming = streaming;
  emit(instr);
}

Id Trial::loop(Id begin, Id end, std::initializer_list<Id> initial_values) {
  const Id counter = emit({.code = Code::loop, .type = type(begin), .operands = {begin, end}});
  for (const Id value : initial_values) emit({.code = Code::carry, .type = type(value), .operands = {value}});
  return counter;
}

void Trial::end_loop(Id loop, std::initializer_list<Id> next_values) {
  ir::Instr instr{.code = Code::end_loop, .operands = next_values};
  instr.operands.insert(instr.operands.begin(), loop);
  emit(instr);
}

Id Trial::result(Id carry) { return emit({.code = Code::result, .type = type(carry), .operands = {carry}}); }

Id Trial::read(const std::vector<Scalar>& elements, int lanes) {
  const DType dtype = elements.front().dtype;
  if (dtype == DType::bool_) {
    std::vector<Scalar> bytes = elements;
    for (Scalar& byte : bytes) byte.dtype = DType::uint8;
    return op(Op::ne, {read(bytes, lanes), integer(0, DType::uint8)});
  }
  const int alignment = std::min(16, lanes * ir::bytes_of(dtype));
  return load({.buffer = input(elements), .offset = scaled(global_thread(), lanes), .alignment = alignment},
              lanes);
}

void Trial::write(std::string name, Id value, Tolerance tolerance) {
  if (type(value).dtype == DType::bool_) value = convert(Op::cast, value, DType::uint8);
  const auto [dtype, lanes] = type(value);
  const int buffer = output(std::move(name), dtype, blocks_ * loops_.threads * lanes, tolerance);
  const int alignment = std::min(16, lanes * ir::bytes_of(dtype));
  store({.buffer = buffer, .offset = scaled(global_thread(), lanes), .alignment = alignment}, value);
}

std::vector<Trial::Bytes> Trial::interpret() const {
  std::vector<std::uint64_t> words = words_;
  std::vector<Bytes> results;
  results.reserve(arrays_.size());
  for (const Array& array : arrays_) {
    words[array.buffer.word_or_count] =
        reinterpret_cast<std::uint64_t>(results.emplace_back(array.bytes).data());
  }
  cpu::interpret(loops_, words, blocks_);
  return results;
}

void Trial::compare(runtime::Queue& queue, const runtime::Executable& kernel,
                    const std::vector<Bytes>& expected) const {
  std::vector<std::uint64_t> words = words_;
  std::vector<runtime::Allocation> memory;
  for (const Array& array : arrays_) {
    void* address = memory.emplace_back(queue.allocate(std::ssize(array.bytes))).get();
    queue.upload(address, array.bytes.data(), std::ssize(array.bytes));
    words[array.buffer.word_or_count] = reinterpret_cast<std::uint64_t>(address);
  }
  queue.launch(kernel, words, blocks_);

  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const DType dtype = arrays_[i].buffer.dtype;
    Bytes actual(expected[i].size());
    queue.download(actual.data(), memory[i].get(), std::ssize(actual));
    std::string mismatch;
    for (std::size_t at = 0; at < actual.size() && mismatch.empty(); at += ir::bytes_of(dtype)) {
      const Scalar got = Scalar::load(dtype, &actual[at]);
      const Scalar wanted = Scalar::load(dtype, &expected[i][at]);
      if (matches(got, wanted, arrays_[i].tolerance)) continue;
      mismatch = fmt::format("{}: {} element {} is {}, not {}", arrays_[i].name, ir::info(dtype).name,
                             at / ir::bytes_of(dtype), to_string(got), to_string(wanted));
    }
    CHECK(mismatch == "");
  }
}

void Trial::check() const {
  const std::vector<Bytes> expected = interpret();
  if (!has_compiler()) return;
  const auto queue = open_gpu();
  const bool can_run = queue && (loops_.cluster == 1 || std::stoi(queue->target().name().substr(3)) >= 90);
  const auto kernel = (can_run ? queue->target() : target("sm_90")).compile(loops_);
  REQUIRE(kernel != nullptr);
  if (can_run) compare(*queue, *kernel, expected);

  if (target("sm_90").source(loops_).find("__CUDA_ARCH__") == std::string::npos || loops_.cluster > 1) return;
  INFO("as compiled for sm_75");
  // The driver compiles PTX for whichever GPU it has.
  const Executable oldest(loops_, target("sm_75").assembly(loops_));
  if (can_run) compare(*queue, oldest, expected);
}

}  // namespace sinter::cuda::test
