// Every operator on every dtype, compiled against interpreted.
#include "ir/float8.hpp"
#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

#include <cmath>
#include <limits>

namespace sinter::cpu::testing {
namespace {

using ir::Op;
using ir::Scalar;
using ir::TypeRule;
using Id = ir::InstrId;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes(ir::dtype_table.size());
  for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i);
  std::erase_if(dtypes, ir::is_float8);  // loops never hold these
  return dtypes;
}

// Sixteen of them.
std::vector<Scalar> hard_values(DType dtype) {
  std::vector<Scalar> values;
  if (ir::is_float(dtype)) {
    for (const double value : {0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 0.1, -7.3, 65519.0, 1e-6, 1e-40, -3e9,
                               infinity, -infinity, not_a_number}) {
      values.push_back(Scalar::of_float(dtype, value));
    }
    return values;
  }
  for (const std::int64_t value :
       {0L, 1L, -1L, 2L, 3L, -7L, 100L, 255L, -256L, 40000L, 16777217L, -123456789L, (1L << 53) + 1,
        ir::highest(dtype), ir::lowest(dtype), ir::lowest(dtype) + 1}) {
    values.push_back(Scalar::of_int(dtype, value));
  }
  return values;
}

// A kernel whose blocks, between them, see every pair of hard values as `a` and `b`.
struct PairSketch : Sketch {
  static constexpr int pairs = 256;

  PairSketch(DType dtype, int lanes) : lanes(lanes), offset(times(block(), lanes)) {
    const std::vector<Scalar> values = hard_values(dtype);
    std::vector<Scalar> firsts;
    std::vector<Scalar> seconds;
    for (int i = 0; i < pairs; ++i) {
      firsts.push_back(values[i % 16]);
      seconds.push_back(values[((i / 16) + i) % 16]);
    }
    a = input(dtype, firsts);
    b = input(dtype, seconds);
  }

  Id input(DType dtype, const std::vector<Scalar>& values) {
    if (dtype != DType::bool_) return load({global({dtype, values}), offset}, lanes);
    return op(Op::ne, {input(DType::uint8, values), integer(0, {DType::uint8, lanes})});
  }

  void keep(Id value) {
    if (type(value).dtype == DType::bool_) value = cast(value, DType::uint8);
    store({global({type(value).dtype, pairs}), offset}, value);
  }

  void check(int ulps = 0) const { check_agreement(*this, pairs / lanes, ulps); }

  int lanes;
  Id offset;
  Id a = -1;
  Id b = -1;
};

bool is_approximate(Op op) { return op == Op::pow || op >= Op::rsqrt; }

bool takes(Op op, DType dtype) {
  if (ir::is_graph_only(op) || op == Op::mad || ir::is_narrow_float(dtype)) return false;
  switch (info(op).rule) {
    case TypeRule::numeric: return ir::is_float(dtype) || (ir::is_integer(dtype) && op != Op::pow);
    case TypeRule::compare: return dtype != DType::bool_;
    case TypeRule::floating: return ir::is_float(dtype);
    case TypeRule::bits: return !ir::is_float(dtype);
    case TypeRule::integer: return ir::is_integer(dtype);
    default: return false;
  }
}

// Keeps clear of the cases that the kernel builder removes.
Id second_operand(PairSketch& s, Op op) {
  const ir::Type type = s.type(s.b);
  if (op == Op::shl || op == Op::shr)
    return s.op(Op::bit_and, {s.b, s.integer(ir::bits_of(type.dtype) - 1, type)});
  if (ir::is_float(type.dtype) || (op != Op::div && op != Op::rem)) return s.b;
  const Id traps =
      s.op(Op::bit_or, {s.op(Op::eq, {s.b, s.integer(0, type)}), s.op(Op::eq, {s.b, s.integer(-1, type)})});
  return s.op(Op::select, {traps, s.integer(5, type), s.b});
}

void keep_operators(PairSketch& s, bool approximate) {
  for (std::size_t i = 0; i < ir::op_table.size(); ++i) {
    const auto op = static_cast<Op>(i);
    if (!takes(op, s.type(s.a).dtype) || is_approximate(op) != approximate) continue;
    s.keep(info(op).arity == 1 ? s.op(op, {s.a}) : s.op(op, {s.a, second_operand(s, op)}));
  }
}

void keep_conversions(PairSketch& s, DType to) {
  const ir::Type from = s.type(s.a);
  if (to == DType::bool_ || to == from.dtype) return;
  if (from.dtype != DType::bool_ && ir::bytes_of(to) == ir::bytes_of(from.dtype)) {
    s.keep(s.convert(Op::bitcast, s.a, to));
  }
  if (ir::is_narrow_float(to) || ir::is_narrow_float(from.dtype)) {
    if (to == DType::float32 || from.dtype == DType::float32) s.keep(s.cast(s.a, to));
  } else if (!ir::is_float(from.dtype) || ir::is_float(to)) {
    s.keep(s.cast(s.a, to));
  } else if (to == DType::int32 || to == DType::int64) {
    const Id fits = s.below(s.op(Op::abs, {s.a}), ir::highest(to));
    s.keep(s.cast(s.op(Op::select, {fits, s.a, s.integer(0, from)}), to));
  }
}

TEST_CASE("exact operators give the interpreter's bits", "[cpu]") {
  const DType dtype = GENERATE(from_range(all_dtypes()));
  const int lanes = GENERATE(1, 2, 8, 16);
  CAPTURE(ir::info(dtype).name, lanes);
  PairSketch s(dtype, lanes);
  keep_operators(s, false);
  for (const DType to : all_dtypes()) keep_conversions(s, to);
  s.keep(
      s.op(Op::select, {s.below(s.op(Op::add, {s.lane(lanes), s.splat(s.offset, lanes)}), 101), s.a, s.b}));
  s.check();
}

TEST_CASE("math functions are near the interpreter's", "[cpu]") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const int lanes = GENERATE(1, 8);
  CAPTURE(ir::info(dtype).name, lanes);
  PairSketch s(dtype, lanes);
  keep_operators(s, true);
  s.check(4);
}

TEST_CASE("min and max against a constant keep NaN and the first zero", "[cpu]") {
  const int lanes = GENERATE(1, 8);
  PairSketch s(DType::float32, lanes);
  for (const double value : {0.0, -0.0, 1.0, -infinity, not_a_number}) {
    const Id constant = s.constant(Scalar::of_float(DType::float32, value), lanes);
    for (const Op op : {Op::min, Op::max}) {
      s.keep(s.op(op, {s.a, constant}));
      s.keep(s.op(op, {constant, s.a}));
    }
  }
  s.check();
}

TEST_CASE("only mad is contracted, and only where the processor can", "[cpu]") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  // The square of 1 + small is 1 + 2 small + small^2, whose last term a lone product loses.
  const double small = dtype == DType::float32 ? 0x1p-13 : 0x1p-30;
  Sketch s;
  const Id x = s.splat(s.argument(Scalar::of_float(dtype, 1 + small)), 8);
  const Id y = s.splat(s.argument(Scalar::of_float(dtype, -1 - (2 * small))), 8);
  const int apart = s.output(s.op(Op::add, {s.op(Op::mul, {x, x}), y}));
  const int together = s.output(s.op(Op::mad, {x, x, y}));
  for (const CpuIsa isa : available_isas()) {
    const bool fuses = isa == CpuIsa::interpreter || choose_isa(isa).math.fma;
    const std::vector<Array> memory = s.run(isa);
    CHECK(memory[apart][7].as_float() == 0);
    CHECK(memory[together][7].as_float() == (fuses ? small * small : 0));
  }
}

TEST_CASE("a patch calls the C library for the chosen lanes only", "[cpu]") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const int lanes = GENERATE(1, 4, 16);
  PairSketch s(dtype, lanes);
  const Id chosen = s.op(Op::lt, {s.a, s.b});
  for (const Op op : {Op::sin, Op::pow, Op::rem}) {
    SmallVector<Id, 4> operands{s.b, chosen, s.a};
    if (info(op).arity == 2) operands.push_back(s.b);
    const Id patch = s.add(ir::Code::patch, s.type(s.a), operands);
    s.loops.instrs[patch].op = op;
    s.keep(patch);
  }
  s.check(1);
}

TEST_CASE("shuffles pick lanes from one or two values of any width", "[cpu]") {
  const DType dtype = GENERATE(DType::uint8, DType::bfloat16, DType::float32, DType::int64);
  Sketch s;
  const int in = s.global(Array::counting(dtype, 8));
  const Id a = s.load({in}, 4);
  const Id b = s.load({in, s.integer(4)}, 4);
  const Id one = s.shuffle({a, b}, {6});
  const int wider = s.output(s.shuffle({a, b}, {0, 4, 1, 5, 2, 6, 3, 7}));
  const int narrower = s.output(s.shuffle({a}, {3, 0}));
  const int of_scalars = s.output(s.shuffle({s.shuffle({a}, {1}), one}, {1, 0, 0, 1}));
  const int of_bools = s.output(s.shuffle({s.op(Op::le, {s.lane(4), s.splat(s.block(), 4)})}, {3, 0, 0, 2}));

  const std::vector<Array> memory = check_agreement(s);
  using Values = std::vector<std::int64_t>;
  CHECK(memory[wider].integers() == Values{1, 5, 2, 6, 3, 7, 4, 8});
  CHECK(memory[narrower].integers() == Values{4, 1});
  CHECK(memory[of_scalars].integers() == Values{7, 2, 2, 7});
  CHECK(memory[of_bools].integers() == Values{0, 1, 1, 0});
}

}  // namespace
}  // namespace sinter::cpu::testing
