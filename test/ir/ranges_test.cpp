// A range that misses one value drops a check that was needed. So random formulas are legalised and
// evaluated as a kernel would, at many points, and every value must be what its facts say.
#include "backends/cpu/evaluate.hpp"
#include "ir/facts.hpp"
#include "ir/legalize.hpp"
#include "test/support/catch.hpp"

#include <deque>
#include <random>

namespace sinter::ir {
namespace {

constexpr std::array integers{DType::int8,  DType::uint8,  DType::int16, DType::uint16,
                              DType::int32, DType::uint32, DType::int64};
constexpr std::array binary_operators{Op::add,       Op::sub,       Op::mul,     Op::div, Op::rem,
                                      Op::floor_div, Op::floor_mod, Op::pow,     Op::min, Op::max,
                                      Op::bit_and,   Op::bit_or,    Op::bit_xor, Op::shl, Op::shr};
constexpr std::int64_t extent = 40;

class Formulas {
 public:
  explicit Formulas(std::mt19937_64& random) : random_(random) {
    const Index position = Kernel::coordinate(0);
    facts_.push_back(known_as(kernel_.indices, kernel_.integer(position, DType::int64).id, position));
    dtypes_.push_back(DType::int64);
  }

  void grow() {
    const DType dtype = pick(integers);
    const Fact& a = operand(dtype);
    switch (random_() % 8) {
      case 0: operate(pick(std::array{Op::neg, Op::abs, Op::bit_not}), dtype, {&a}); break;
      case 1: operate(Op::cast, dtype, {&condition(a)}); break;
      case 2:
      case 3: operate(Op::select, dtype, {&condition(a), &a, &operand(dtype)}); break;
      default: operate(pick(binary_operators), dtype, {&a, &operand(dtype)});
    }
  }

  // Gives how many facts said more than their dtype does.
  int check_at_random_point() {
    position_ = static_cast<std::int64_t>(random_() % extent);
    std::vector<Scalar> values;
    for (const Value& value : kernel_.values) values.push_back(evaluate(value, values));
    int useful = 0;
    for (std::size_t k = 0; k < facts_.size(); ++k) {
      const Fact& fact = facts_[k];
      const std::int64_t value = values[fact.value].as_int();
      if (!fact.range.contains({value, value}) || (fact.form && at_point(*fact.form) != value))
        FAIL("fact " << k << " has [" << fact.range.lo << ", " << fact.range.hi << "], or a form, against "
                     << value);
      useful += fact.range == all_values(dtypes_[k]) ? 0 : 1;
    }
    return useful;
  }

 private:
  template <class List>
  List::value_type pick(const List& list) {
    return list[random_() % list.size()];
  }

  // Often at an end, where things overflow.
  std::int64_t number_in(Range range) {
    const std::uint64_t span = static_cast<std::uint64_t>(range.hi) - static_cast<std::uint64_t>(range.lo);
    const std::uint64_t near = std::min<std::uint64_t>(random_() % 3, span),
                        far = std::uniform_int_distribution<std::uint64_t>(0, span)(random_);
    switch (random_() % 4) {
      case 0: return static_cast<std::int64_t>(range.lo + near);
      case 1: return static_cast<std::int64_t>(range.hi - near);
      case 2: return static_cast<std::int64_t>(range.lo + far);
      default: return std::clamp(static_cast<std::int64_t>(random_() % 41) - 12, range.lo, range.hi);
    }
  }

  const Fact& keep(Fact fact, DType dtype) {
    dtypes_.push_back(dtype);
    return facts_.emplace_back(std::move(fact));
  }

  const Fact& operand(DType dtype) {
    const Range all = all_values(dtype);
    switch (random_() % 5) {
      case 0:
      case 1: {
        const std::int64_t number = number_in(all);
        return keep(known_as(kernel_.indices, kernel_.constant(Scalar::of_int(dtype, number)), number),
                    dtype);
      }
      case 2: {
        const auto [lo, hi] = std::minmax({number_in(all), number_in(all)});
        inputs_.push_back({lo, hi});
        return keep(
            {kernel_.add({.kind = ValueKind::scalar, .dtype = dtype, .number = std::ssize(inputs_) - 1}),
             inputs_.back()},
            dtype);
      }
      default: return operate(Op::cast, dtype, {&facts_[random_() % 3 == 0 ? 0 : random_() % facts_.size()]});
    }
  }

  const Fact& condition(const Fact& about) {
    if (random_() % 5 == 0) return operate(Op::bit_not, DType::bool_, {&condition(about)});
    if (random_() % 4 == 0)
      return operate(pick(std::array{Op::bit_and, Op::bit_or, Op::bit_xor}), DType::bool_,
                     {&condition(about), &condition(about)});
    if (random_() % 8 == 0) return operate(Op::cast, DType::bool_, {&about});
    std::vector operands{&about, &operand(kernel_.dtype(about.value))};
    std::ranges::shuffle(operands, random_);
    return operate(pick(std::array{Op::lt, Op::le, Op::lt, Op::le, Op::eq, Op::ne}), DType::bool_, operands);
  }

  const Fact& operate(Op op, DType result, const std::vector<const Fact*>& operands) {
    std::vector<ValueId> values;
    for (const Fact* fact : operands) values.push_back(fact->value);
    const DType source = kernel_.dtype(values.back());
    return keep(deduce(kernel_.indices, legalize(kernel_, op, source, result, values, always), op, source,
                       result, operands),
                result);
  }

  Scalar evaluate(const Value& value, const std::vector<Scalar>& earlier) {
    const auto operand = [&](std::size_t k) {
      return k < value.operands.size() ? earlier[value.operands[k]] : Scalar{};
    };
    switch (value.kind) {
      case ValueKind::constant: return {value.dtype, static_cast<std::uint64_t>(value.number)};
      case ValueKind::scalar: return Scalar::of_int(value.dtype, number_in(inputs_[value.number]));
      case ValueKind::index: return Scalar::of_int(value.dtype, position_);
      case ValueKind::checked: return operand(0);
      default: return cpu::evaluate(value.op, value.dtype, operand(0), operand(1), operand(2));
    }
  }

  std::int64_t at_point(const Index& form) const {
    IndexPool numbers;
    return Substitution(kernel_.indices, numbers, {position_})(form).constant;
  }

  std::mt19937_64& random_;
  Kernel kernel_{{{extent}}};
  std::deque<Fact> facts_;
  std::vector<DType> dtypes_;
  std::vector<Range> inputs_;
  std::int64_t position_ = 0;
};

TEST_CASE("Ranges contain every computed value, and forms equal it", "[ranges]") {
  std::mt19937_64 random(5);
  std::int64_t useful = 0;
  for (int round = 0; round < 2000; ++round) {
    CAPTURE(round);
    Formulas formulas(random);
    for (int step = 0; step < 12; ++step) formulas.grow();
    for (int point = 0; point < 40; ++point) useful += formulas.check_at_random_point();
  }
  // Bounds of whole dtypes would pass too.
  CHECK(useful > 2000 * 40 * 20);
}

TEST_CASE("An overflow keeps a range only if it moves all values alike", "[ranges]") {
  const auto sum = [](Range a, Range b) {
    return range_of(Op::add, DType::int8, DType::int8, std::array{a, b});
  };
  CHECK(sum({100, 110}, {10, 17}) == Range{110, 127});
  CHECK(sum({100, 110}, {10, 18}) == Range{-128, 127});
  CHECK(sum({100, 110}, {28, 30}) == Range{-128, -116});
  CHECK(range_of(Op::abs, DType::int8, DType::int8, std::array{Range{-128, 3}}) == Range{-128, 127});
  CHECK(range_of(Op::floor_div, DType::int8, DType::int8, std::array{Range{-128, 0}, Range{-1, -1}}) ==
        Range{-128, 127});
  CHECK(range_of(Combiner::sum, DType::int8, {-1, 1}, {1, 127}) == Range{-127, 127});
  CHECK(range_of(Combiner::sum, DType::int8, {0, 1}, {1, 128}) == Range{-128, 127});
  CHECK(range_of(Combiner::prod, DType::int8, {0, 2}, {1, 7}) == Range{-128, 127});
}

}  // namespace
}  // namespace sinter::ir
