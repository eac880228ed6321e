// Every operator on every dtype that it takes, and every way to name a scalar.
#include "test/backends/cuda/trial.hpp"
#include "test/support/catch.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::cuda::testing {
namespace {

using ir::Op;
using ir::Scalar;
using ir::TypeRule;
using Id = Trial::Id;

// The first 16 * 16 elements pair every special value with every other.
constexpr int side = 16;
constexpr int elements = 512;

std::vector<Scalar> operand_samples(DType dtype, int position) {
  std::vector<Scalar> values = samples(dtype, elements + position);
  const std::vector<Scalar> few = samples(dtype, side);
  for (int i = 0; i < side * side; ++i) values[i] = few[(position == 0 ? i : i / side + position * i) % side];
  values.resize(elements);
  return values;
}

bool takes(Op op, DType dtype) {
  if (ir::is_graph_only(op)) return false;
  const bool integer = ir::is_integer(dtype);
  const bool floating = ir::is_float(dtype) && !ir::is_narrow_float(dtype);
  switch (info(op).rule) {
    case TypeRule::numeric:
    case TypeRule::compare: return floating || (integer && op != Op::pow);
    case TypeRule::floating: return floating;
    case TypeRule::bits: return !ir::is_float(dtype);
    case TypeRule::integer: return integer;
    default: return false;
  }
}

Tolerance tolerance_of(Op op) {
  const bool is_library_function = op == Op::pow || op >= Op::rsqrt;
  return {.ulps = is_library_function ? 4 : 0, .either_zero = op == Op::min || op == Op::max};
}

// Keeps to the operands that the kernel builder lets through.
Id second_operand(Trial& trial, Op op, Id a, Id b) {
  const DType dtype = trial.type(b).dtype;
  if (op == Op::shl || op == Op::shr)
    return trial.op(Op::bit_and, {b, trial.integer(ir::bits_of(dtype) - 1, {dtype})});
  if (!ir::is_integer(dtype) || (op != Op::div && op != Op::rem)) return b;
  const auto is = [&](Id value, std::int64_t number) {
    return trial.op(Op::eq, {value, trial.integer(number, {dtype})});
  };
  const Id overflows = trial.op(Op::bit_and, {is(a, ir::lowest(dtype)), is(b, -1)});
  return trial.op(Op::select, {trial.op(Op::bit_or, {is(b, 0), overflows}), trial.integer(1, {dtype}), b});
}

bool can_cast(DType from, DType to) {
  if (from == to || to == DType::bool_) return false;
  if (ir::is_narrow_float(from) || ir::is_narrow_float(to))
    return from == DType::float32 || to == DType::float32;
  return !ir::is_float(from) || ir::is_float(to) || to == DType::int32 || to == DType::int64;
}

Id within_range_of(Trial& trial, Id value, DType to) {
  const DType from = trial.type(value).dtype;
  if (!ir::is_float(from) || ir::is_float(to)) return value;
  const Id fits = trial.below(trial.op(Op::abs, {value}), ir::highest(to));
  return trial.op(Op::select, {fits, value, trial.integer(ir::lowest(to), trial.type(value))});
}

TEST_CASE("cuda: operators agree with the interpreter", "[cuda]") {
  Trial trial(128, elements / 128);
  for (const DType dtype : all_dtypes()) {
    const Id a = trial.read(operand_samples(dtype, 0));
    const Id b = trial.read(operand_samples(dtype, 1));
    const Id c = trial.read(operand_samples(dtype, 2));
    trial.write("select", trial.op(Op::select, {trial.read(samples(DType::bool_, elements)), a, b}));
    for (std::size_t index = 0; index < ir::op_table.size(); ++index) {
      const auto op = static_cast<Op>(index);
      if (!takes(op, dtype)) continue;
      const Id result = info(op).arity == 1   ? trial.op(op, {a})
                        : info(op).arity == 2 ? trial.op(op, {a, second_operand(trial, op, a, b)})
                                              : trial.op(op, {a, b, c});
      trial.write(fmt::format("{} of {}", info(op).name, ir::info(dtype).name), result, tolerance_of(op));
    }
  }
  trial.check();
}

TEST_CASE("cuda: a product is rounded before it is added", "[cuda]") {
  Trial trial(elements);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Id product =
        trial.op(Op::mul, {trial.read(operand_samples(dtype, 0)), trial.read(operand_samples(dtype, 1))});
    trial.write("a * b + c", trial.op(Op::add, {product, trial.read(operand_samples(dtype, 2))}));
  }
  trial.check();
  if (has_compiler()) CHECK(target("sm_90").assembly(trial.loops).find("fma") == std::string::npos);
}

TEST_CASE("cuda: small integers wrap before they are used again", "[cuda]") {
  Trial trial(elements);
  for (const DType dtype : all_dtypes()) {
    if (!ir::is_integer(dtype)) continue;
    const Id a = trial.read(operand_samples(dtype, 0));
    const Id product = trial.op(Op::mul, {a, trial.read(operand_samples(dtype, 1))});
    trial.write("a < a + 1", trial.op(Op::lt, {a, trial.op(Op::add, {a, trial.integer(1, {dtype})})}));
    trial.write("abs(a) < 0", trial.op(Op::lt, {trial.op(Op::abs, {a}), trial.integer(0, {dtype})}));
    trial.write("a * b / 3", trial.op(Op::div, {product, trial.integer(3, {dtype})}));
    trial.write("~a >> 1", trial.op(Op::shr, {trial.op(Op::bit_not, {a}), trial.integer(1, {dtype})}));
  }
  trial.check();
}

TEST_CASE("cuda: casts and bitcasts agree with the interpreter", "[cuda]") {
  const int lanes = GENERATE(1, 4);
  Trial trial(elements / lanes);
  for (const DType from : all_dtypes()) {
    const Id value = trial.read(samples(from, elements), lanes);
    for (const DType to : all_dtypes()) {
      if (can_cast(from, to)) {
        trial.write(fmt::format("cast of {}", ir::info(from).name),
                    trial.cast(within_range_of(trial, value, to), to));
      }
      if (from != to && to != DType::bool_ && ir::bytes_of(from) == ir::bytes_of(to)) {
        trial.write(fmt::format("bitcast of {}", ir::info(from).name), trial.convert(Op::bitcast, value, to));
      }
    }
  }
  trial.check();
}

TEST_CASE("cuda: constants and arguments keep their values", "[cuda]") {
  Trial trial(1);
  for (const DType dtype : all_dtypes()) {
    const std::vector<Scalar> values = samples(dtype, side + 2);
    const DType stored = dtype == DType::bool_ ? DType::uint8 : dtype;
    const int out = trial.destination("constants and arguments", stored, 3 * static_cast<int>(values.size()));
    int next = 0;
    const auto keep = [&](Id value) {
      trial.store({out, trial.integer(next++)}, stored == dtype ? value : trial.cast(value, stored));
    };
    for (const Scalar value : values) {
      keep(trial.constant(value));
      keep(trial.argument(value));
      trial.words.back() |= ~std::uint64_t{0xff} << (ir::bits_of(dtype) - 8);  // only the low bytes count
      if (takes(Op::neg, dtype)) keep(trial.op(Op::neg, {trial.constant(value)}));
    }
  }
  trial.check();
}

}  // namespace
}  // namespace sinter::cuda::testing
