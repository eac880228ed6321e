#include "test/backends/cpu/harness.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cpu/image.hpp"
#include "test/support/catch.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <utility>

namespace sinter::cpu::testing {
namespace {

using ir::Code;
using ir::Scalar;
using Id = ir::InstrId;

bool agree(Scalar a, Scalar b, int ulps) {
  if (!ir::is_float(a.dtype)) return a == b;
  if (std::isnan(a.as_float()) || std::isnan(b.as_float())) {
    return std::isnan(a.as_float()) && std::isnan(b.as_float());
  }
  return std::cmp_less_equal(std::max(a.bits, b.bits) - std::min(a.bits, b.bits), ulps);
}

std::string first_difference(const std::vector<Array>& got, const std::vector<Array>& wanted, int ulps) {
  for (std::size_t buffer = 0; buffer < got.size(); ++buffer) {
    for (std::int64_t i = 0; i < got[buffer].size(); ++i) {
      if (agree(got[buffer][i], wanted[buffer][i], ulps)) continue;
      return fmt::format("element {} of buffer {} is {}, not {}", i, buffer, to_string(got[buffer][i]),
                         to_string(wanted[buffer][i]));
    }
  }
  return "none";
}

}  // namespace

Array::Array(DType dtype, std::int64_t size)
    : dtype_(dtype), size_(size), lines_((size * ir::bytes_of(dtype) / 64) + 1) {}

Array::Array(DType dtype, const std::vector<Scalar>& values) : Array(dtype, std::ssize(values)) {
  for (std::int64_t i = 0; i < size_; ++i) {
    values[i].store(reinterpret_cast<std::byte*>(lines_.data()) + (i * ir::bytes_of(dtype)));
  }
}

Array Array::counting(DType dtype, std::int64_t size) {
  std::vector<Scalar> values;
  for (std::int64_t i = 1; i <= size; ++i) values.push_back(Scalar::of_int(dtype, i));
  return {dtype, values};
}

Scalar Array::operator[](std::int64_t i) const {
  return Scalar::load(dtype_, reinterpret_cast<const std::byte*>(lines_.data()) + (i * ir::bytes_of(dtype_)));
}

std::vector<std::int64_t> Array::integers() const {
  std::vector<std::int64_t> values(size_);
  for (std::int64_t i = 0; i < size_; ++i) values[i] = (*this)[i].as_int();
  return values;
}

std::uint64_t Array::word() { return std::bit_cast<std::uint64_t>(lines_.data()); }

int Sketch::global(Array contents) {
  const int buffer = local(ir::Space::global, contents[0].dtype, loops.words++);
  words.push_back(0);
  arrays.back() = std::move(contents);
  return buffer;
}

int Sketch::local(ir::Space space, DType dtype, std::int64_t count) {
  loops.buffers.push_back({.space = space, .dtype = dtype, .word_or_count = count, .written = true});
  arrays.emplace_back(dtype, 0);
  return static_cast<int>(arrays.size()) - 1;
}

Id Sketch::add(Code code, ir::Type type, SmallVector<Id, 4> operands, std::uint64_t immediate) {
  loops.instrs.push_back(
      {.code = code, .type = type, .operands = std::move(operands), .immediate = immediate});
  return static_cast<Id>(loops.instrs.size()) - 1;
}

Id Sketch::integer(std::int64_t value, ir::Type type) {
  return constant(Scalar::of_int(type.dtype, value), type.lanes);
}

Id Sketch::constant(Scalar value, int lanes) {
  return splat(add(Code::constant, {value.dtype}, {}, value.bits), lanes);
}

Id Sketch::argument(Scalar value) {
  words.push_back(value.bits);
  return add(Code::argument, {value.dtype}, {}, loops.words++);
}

Id Sketch::splat(Id scalar, int lanes) {
  return lanes == 1 ? scalar : add(Code::splat, {type(scalar).dtype, lanes}, {scalar});
}

Id Sketch::op(ir::Op op, SmallVector<Id, 4> operands) {
  ir::Type result = type(operands.back());
  if (info(op).rule == ir::TypeRule::compare) result.dtype = DType::bool_;
  const Id id = add(Code::op, result, std::move(operands));
  loops.instrs[id].op = op;
  return id;
}

Id Sketch::convert(ir::Op op, Id value, DType to) {
  const Id id = this->op(op, {value});
  loops.instrs[id].type.dtype = to;
  return id;
}

Id Sketch::shuffle(SmallVector<Id, 4> operands, const std::vector<int>& picks) {
  const ir::Type result{type(operands[0]).dtype, static_cast<int>(picks.size())};
  const Id id = add(Code::shuffle, result, std::move(operands));
  loops.instrs[id].picks = picks;
  return id;
}

Id Sketch::access(Code code, ir::Type type, const Place& place, Id last_operand) {
  SmallVector<Id, 4> operands{place.offset >= 0 ? place.offset : integer(0),
                              place.displacement >= 0 ? place.displacement : integer(0),
                              place.mask >= 0 ? place.mask : integer(1, {DType::bool_})};
  if (last_operand >= 0) operands.push_back(last_operand);
  const Id id = add(code, type, operands);
  loops.instrs[id].buffer = place.buffer;
  loops.instrs[id].alignment = place.alignment > 0 ? place.alignment : ir::bytes_of(type.dtype);
  loops.instrs[id].streaming = place.streaming;
  return id;
}

Id Sketch::load(const Place& place, int lanes) {
  return access(Code::load, {loops.buffers[place.buffer].dtype, lanes}, place);
}

void Sketch::store(const Place& place, Id value) { access(Code::store, type(value), place, value); }

int Sketch::output(Id value) {
  if (type(value).dtype == DType::bool_) value = cast(value, DType::uint8);
  const int buffer = global({type(value).dtype, type(value).lanes});
  store({buffer}, value);
  return buffer;
}

Id Sketch::loop(Id begin, Id end, const std::vector<Id>& initial) {
  const Id id = add(Code::loop, type(begin), {begin, end});
  for (const Id value : initial) add(Code::carry, type(value), {value});
  return id;
}

std::vector<std::uint64_t> Sketch::words_for(std::vector<Array>& memory) const {
  std::vector<std::uint64_t> filled = words;
  for (std::size_t i = 0; i < memory.size(); ++i) {
    if (loops.buffers[i].space == ir::Space::global)
      filled[loops.buffers[i].word_or_count] = memory[i].word();
  }
  return filled;
}

std::vector<Array> Sketch::run(CpuIsa isa, std::int64_t blocks, int threads) const {
  std::vector<Array> memory = arrays;
  const auto queue = backend().open(0, {.cpu_isa = isa, .threads = threads});
  queue->launch(*queue->target().compile(loops), words_for(memory), blocks);
  return memory;
}

std::vector<CpuIsa> available_isas() {
  std::vector<CpuIsa> isas;
  for (const Isa& isa : all_isas()) {
    if (backend().is_available(0, {.cpu_isa = isa.id})) isas.push_back(isa.id);
  }
  return isas;
}

std::vector<CpuIsa> compiled_isas() {
  std::vector<CpuIsa> isas = available_isas();
  std::erase(isas, CpuIsa::interpreter);
  return isas;
}

std::vector<Array> check_agreement(const Sketch& sketch, std::int64_t blocks, int ulps) {
  std::vector<Array> wanted = sketch.run(CpuIsa::interpreter, blocks);
  if (compiled_isas().empty()) return wanted;
  for (const Isa& isa : all_isas()) {
    const std::string name(name_of(isa.id));
    CAPTURE(name);
    if (!isa.runs_here) {
      CHECK(decode(backend().find_target(name)->image(sketch.loops), isa).code.bytes.find('\xc3') !=
            std::string::npos);  // ret
    } else if (isa.id != CpuIsa::interpreter) {
      CHECK(first_difference(sketch.run(isa.id, blocks), wanted, ulps) == "none");
    }
  }
  return wanted;
}

}  // namespace sinter::cpu::testing
