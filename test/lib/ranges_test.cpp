// An index is wrapped and checked exactly where its range does not prove that needless.
#include "test/support/plans.hpp"

#include <algorithm>

namespace test {
namespace {

using sn::Tensor;

Expr floor_divide(const Expr& a, const Expr& b) { return map("floor_divide", {a, b}); }

// What any kernel does with the indices into an axis of this size.
sn::IndexReport report_for(const Tensor& y, std::int64_t size, const std::string& target = "avx2") {
  const sn::Explanation plan = sn::explain(y, {.target = target});
  INFO(plan);
  sn::IndexReport all{"", 0, false, false, true};
  for (const sn::KernelReport& kernel : plan.kernels) {
    for (const sn::IndexReport& one : kernel.indices) {
      if (one.size != size) continue;
      all = {one.operation, size, all.wraps || one.wraps, all.checked || one.checked,
             all.direct && one.direct};
    }
  }
  REQUIRE(all.size == size);
  return all;
}

Tensor taken(std::int64_t size, const Tensor& indices) { return sn::take(sn::empty({size}), indices); }

// The least size whose axis holds all of these indices.
Real needed_size(const Expr& indices) {
  Real size = 1;
  for (const Range& i : indices.array().elements) size = std::max({size, i.low + 1, -i.low});
  return size;
}

bool any_negative(const Expr& indices) {
  return std::ranges::any_of(indices.array().elements, [](const Range& i) { return i.low < 0; });
}

Expr table(std::int64_t size) {
  return input(int32, {size}, [](std::int64_t i) { return 7 * i + 1; });
}

// `indices` reaches the end of the range that can be proved for it. So no check is needed for the size that
// just holds it, and one is for any less.
void check_proved(const Expr& indices, bool direct = false) {
  const auto size = static_cast<std::int64_t>(needed_size(indices));
  INFO(indices.recipe().text << " into " << size);
  const Tensor i = build({indices}, sn::Device::cpu())[0];
  for (const std::string& target : targets()) {
    const sn::IndexReport report = report_for(taken(size, i), size, target);
    CHECK(report.wraps == any_negative(indices));
    CHECK_FALSE(report.checked);
    CHECK(report.direct == direct);
    CHECK(report_for(taken(size - 1, i), size - 1, target).checked);
  }
  on_each_device([&](const Place& place) {
    check_on(place, {take(table(size), indices)}, Mode::lazy);
    const Tensors t = build({table(size - 1), indices}, place.device);
    CHECK_THROWS_AS(values_of(sn::take(t[0], t[1])), sn::IndexError);
  });
}

// Every int8, and the ends of the dtype.
Expr anything(DType dtype = int64) {
  const Format& format = format_of(dtype);
  return input(dtype, {258}, [&](std::int64_t i) {
    return i == 256 ? format.lowest : i == 257 ? format.highest : fit(i - 128, dtype);
  });
}

TEST_CASE("an index of which nothing is known is wrapped and checked", "[ranges]") {
  const Tensor x = sn::empty({50, 60});
  const Tensor i = sn::empty({9}, int64);
  using Reports = std::vector<sn::IndexReport>;
  for (const std::string& target : targets()) {
    CHECK(only_kernel({sn::take(x, i, 1)}, target).indices == Reports{{"take", 60, true, true}});
    CHECK(only_kernel({sn::index(x, {i % 50, sn::astype(i, uint32)})}, target).indices ==
          Reports{{"index", 50, false, false}, {"index", 60, false, true}});
  }
  CHECK(report_for(sn::index_add(x, i, 1), 50) == sn::IndexReport{"index_add", 50, true, true});
  CHECK(report_for(sn::index_add(x, i % 50, 1), 50) == sn::IndexReport{"index_add", 50, false, false});
}

TEST_CASE("indices from arange are direct, and wrap if they can be negative", "[ranges]") {
  const Expr i = arange(0, 40);
  for (const Expr& indices : {i, arange(-30, 10), arange(50, 3, -7), slice(i, 0, 5, 30, 3), flip(i, 0), i + 3,
                              2 - i, i * 3, i * -2 - 1, floor_divide(i, 3), floor_divide(i - 31, 4), i % 7,
                              broadcast_to(i, {3, 40}), reshape(i, {40, 1}) + i})
    check_proved(indices, true);
}

TEST_CASE("a dtype bounds its values", "[ranges]") {
  for (const Expr& indices :
       {anything(uint8), anything(int8), anything(uint16), astype(anything(uint8), int64),
        astype(anything(), int8), astype(anything(int8), uint8), astype(anything(bool_), int32),
        astype(anything(int8) * 1.0, uint8)})
    check_proved(indices);
}

TEST_CASE("arithmetic carries a range", "[ranges]") {
  const Expr small = astype(anything(uint8), int32);
  const Expr either = astype(anything(int8), int64);
  for (const Expr& indices :
       {small + 5, small - 300, 10 - small, -small, small * 3, small * small, small + small,
        floor_divide(small, 10), floor_divide(either, 10), map("trunc_divide", {either, 10}), abs(either),
        map("<<", {small, 2}), map(">>", {small, 3}), map(">>", {anything(), 60})})
    check_proved(indices);
}

TEST_CASE("clip, remainders and masks bound any value", "[ranges]") {
  const Expr i = anything();
  for (const Expr& indices : {clip(i, 0, 19), clip(i, -20, 5), map("minimum", {map("maximum", {i, 2}), 30}),
                              map("minimum", {anything(uint32), 9}), i % 20, i % -20, map("fmod", {i, 20}),
                              map("fmod", {anything(uint32), 20}), map("&", {i, 31})})
    check_proved(indices);
}

TEST_CASE("where knows its condition", "[ranges]") {
  const Expr i = anything();
  const Expr inside = map("&", {map(">=", {i, 0}), i < 20});
  for (const Expr& indices : {where(i > 0, 7, 3), where(i > 0, i % 9, -20), where(inside, i, 0)})
    check_proved(indices);
  // It says nothing of another value, of the other branch, or of one side alone.
  for (const Expr& indices : {where(inside, flip(i, 0), 0), where(inside, 0, i), where(i < 20, i, 0)}) {
    const sn::IndexReport report = report_for(taken(20, build({indices}, sn::Device::cpu())[0]), 20);
    CHECK((report.wraps && report.checked));
  }
}

TEST_CASE("reductions, scans, gathers and joins carry a range, fused or not", "[ranges]") {
  const bool fuse = GENERATE(true, false);
  const sn::ContextScope scope(sn::Context({.fuse = fuse}));
  const Expr rising = input(float32, {5, 30}, [](std::int64_t i) { return i; });
  const Expr bytes = reshape(anything(uint8), {6, 43});
  const Expr digits = anything() % 10;
  for (const Expr& indices :
       {reduce("argmax", rising, {1}), reduce("argmin", -rising), reduce("max", astype(bytes, int64), {0}),
        reduce("min", astype(anything(int8), int64)), reduce("sum", rising > -1, {1}),
        reduce("sum", (rising > -1) * 3, {0}), scan("cumsum", rising > -1, 1), scan("cummax", digits),
        take(digits, arange(0, 258)), concat({digits, anything() % 17}, 0), pad(digits, {{1, 1}}, -12)})
    check_proved(indices);
}

TEST_CASE("a range crosses from one kernel to the next", "[ranges]") {
  const Tensor best = sn::argmax(sn::empty({1000, 2048}), 0);
  const Tensor y = sn::softmax(sn::take(sn::empty({64, 1000}), best, 1), 1);
  CHECK(kernel_count({y}, "avx2") > 1);
  CHECK(report_for(y, 1000) == sn::IndexReport{"take", 1000, false, false});
}

TEST_CASE("a value that may overflow has its dtype's range", "[ranges]") {
  constexpr std::int64_t top = std::numeric_limits<std::int64_t>::max();
  const Expr digits = anything() % 10;
  for (const Expr& indices :
       {astype(digits, int8) + 120, astype(digits, uint8) - 1, astype(digits * 16, int8), abs(anything(int8)),
        -anything(int8), astype(arange(120, 130), int8)})
    check_proved(indices);
  for (const Expr& indices :
       {abs(anything()), map("minimum", {digits + (top - 5), 9}), map("minimum", {digits * (top / 4), 9}),
        map("minimum", {map("<<", {digits, 61}), 9}),
        map("minimum", {floor_divide(clip(anything(), -top - 1, 0), -1), 9}),
        map("minimum", {scan("cumsum", digits * (top / 16)), 9})}) {
    on_each_device([&](const Place& place) {
      const Tensors t = build({table(10), indices}, place.device);
      CHECK(report_for(sn::take(t[0], t[1]), 10).wraps);
      CHECK_THROWS_AS(values_of(sn::take(t[0], t[1])), sn::IndexError);
    });
  }
}

TEST_CASE("check_bounds drops the check and keeps the wrap", "[ranges]") {
  const sn::IndexOptions trusting{.check_bounds = false};
  const Tensor x = sn::empty({50});
  const Tensor i = sn::empty({9}, int64);
  for (const Tensor& y :
       {sn::take(x, i, 0, trusting), sn::take_along_axis(x, i, 0, trusting), sn::index(x, {i}, trusting),
        sn::index_add(x, i, 1, 0, trusting), sn::put_along_axis(x, i, 1, 0, {.check_bounds = false}),
        sn::index_put(x, {i}, 1, {.check_bounds = false})}) {
    CHECK(report_for(y, 50).wraps);
    CHECK_FALSE(report_for(y, 50).checked);
  }
  CHECK(report_for(sn::take(x, i, 0, trusting) + sn::take(x, i), 50).checked);

  const Expr indices = Random().indices({37}, 50);
  check({take(table(50), indices, 0, trusting), pad(take(table(50), indices, 0, trusting), {{3, 3}}),
         index_put(table(50), {indices}, 1, {.combine = sn::Combine::add, .check_bounds = false})});
}

TEST_CASE("without the wrap, a negative index is out of range", "[ranges]") {
  const sn::IndexOptions strict{.wrap = false};
  on_each_device([&](const Place& place) {
    const Tensor x = sn::tensor({5, 6, 7}).to(place.device);
    const Tensor good = sn::tensor({2, 0}).to(place.device);
    CHECK_FALSE(report_for(sn::take(x, good, 0, strict), 3).wraps);
    CHECK(values_of(sn::take(x, good, 0, strict)) == Values{7, 5});
    CHECK_ERROR(values_of(sn::take(x, good - 1, 0, strict)), IndexError, "take", "-1", "3");
    CHECK_ERROR(values_of(sn::take(x, sn::arange(-1, 1, 1, int64, place.device), 0, strict)), IndexError,
                "-1");
    CHECK_ERROR(values_of(sn::index_put(x, {good - 2}, 0, {.wrap = false})), IndexError, "index_put", "-2");
    CHECK_ERROR(sn::take(x, -1, 0, strict), IndexError, "-1");
  });
}

TEST_CASE("300 table sizes share a few kernels, and each wraps at its own size", "[ranges]") {
  on_each_device([](const Place& place) {
    const Tensor all = build({table(1000)}, place.device)[0];
    const Tensor i = sn::tensor({-1, -3, 2}).to(place.device);
    sn::eval(i);
    int wrong = 0;
    const Cost cost = cost_of([&] {
      for (int size = 3; size < 303; ++size)
        wrong +=
            values_of(sn::take(sn::slice(all, 0, 0, size), i)) != Values{7.0 * size - 6, 7.0 * size - 20, 15};
    });
    CHECK(wrong == 0);
    CHECK(cost.compiles <= 8);
    CHECK_ERROR(values_of(sn::take(sn::slice(all, 0, 0, 123), i * 62)), IndexError, "123");
  });
}

// Integer expressions of `length` elements, whose values reach the ends of their dtypes.
class IntegerExpressions {
 public:
  explicit IntegerExpressions(std::uint64_t seed) : random_(seed) {}

  Expr next(int depth) {
    if (depth == 0) return leaf();
    const Expr x = next(depth - 1);
    switch (random_.between(0, 11)) {
      case 0: return astype(x, random_.pick(integer_dtypes));
      case 1: return map(random_.pick(std::array{"abs", "negative", "~", "sign"}), {x});
      case 2: return selected(x);
      case 3: return divided(x);
      case 4: return map(random_.pick(std::array{"<<", ">>"}), {x, random_.between(0, 7)});
      case 5: return moved(x);
      default:
        Exprs operands{x, random_.one_in(2) ? next(depth / 2) : number_for(x)};
        if (random_.one_in(3)) std::swap(operands[0], operands[1]);
        return map(random_.pick(std::array{"+", "-", "*", "&", "|", "^", "minimum", "maximum", "<<", ">>"}),
                   operands);
    }
  }

 private:
  static constexpr std::int64_t length = 24;

  Expr leaf() {
    if (random_.one_in(2)) {
      const std::int64_t first = random_.between(-30, 30);
      const std::int64_t step = random_.pick(std::array{1, 1, 2, -1, -3, 11});
      return arange(first, first + length * step, step);
    }
    const DType dtype = random_.pick(integer_dtypes);
    const Values special = special_values(dtype);
    return input(dtype, {length}, [&](std::int64_t) { return random_.pick(special); });
  }

  Expr number_for(const Expr& x) {
    const Real value = random_.one_in(3) ? random_.pick(special_values(x.dtype())) : random_.between(-9, 20);
    return static_cast<std::int64_t>(fit(value, x.dtype()));
  }

  Expr compared(const Expr& x) {
    const std::string_view name = random_.pick(std::array{"<", "<=", ">", ">=", "==", "!="});
    return map(name, {x, random_.one_in(4) ? leaf() : number_for(x)});
  }

  Expr selected(const Expr& x) {
    Expr condition = compared(x);
    if (random_.one_in(2)) condition = map(random_.pick(std::array{"&", "|"}), {condition, compared(x)});
    if (random_.one_in(5)) condition = map("!", {condition});
    return random_.one_in(2) ? where(condition, x, number_for(x)) : where(condition, number_for(x), x);
  }

  Expr divided(const Expr& x) {
    const Expr divisor = random_.one_in(3) ? map("|", {leaf(), 1}) : number_for(x);
    if (divisor.array().elements[0].low == 0) return x;
    return map(random_.pick(std::array{"%", "%", "fmod", "floor_divide", "trunc_divide"}), {x, divisor});
  }

  Expr moved(const Expr& x) {
    switch (random_.between(0, 5)) {
      case 0: return flip(x, 0);
      case 1: return pad(x, {{2, -2}}, number_for(x));
      case 2: return concat({slice(x, 0, 7), slice(leaf(), 0, 0, 7)}, 0);
      case 3: return take(x, astype(leaf(), int64) % length);
      case 4: return scan(random_.pick(std::array{"cumsum", "cumprod", "cummax", "cummin"}), x);
      default:
        const std::string_view name = random_.pick(std::array{"sum", "prod", "min", "max", "argmax"});
        return slice(tile(reduce(name, reshape(x, {4, 6}), {random_.between(0, 1)}), {6}), 0, 0, length);
    }
  }

  Random random_;
};

TEST_CASE("a random index gives the reference's element, or is an error", "[ranges]") {
  for_each_seed(0, 150, [](std::uint64_t seed) {
    const Expr indices = IntegerExpressions(seed).next(1 + seed % 5);
    // The table is an arange, which takes no memory if it is fused.
    constexpr std::int64_t largest = std::int64_t{1} << 40;
    const Real needed = needed_size(indices);
    const auto size = static_cast<std::int64_t>(std::min<Real>(needed, largest));
    const auto from_table = [&](std::int64_t extent) {
      Array positions{indices.shape(), int64, indices.array().elements};
      for (Range& i : positions.elements) i = Range::exactly(i.low < 0 ? i.low + extent : i.low);
      return Expr(positions, {"take from arange " + std::to_string(extent),
                              {indices},
                              [extent](const Tensors& t, sn::Device device) {
                                return sn::take(sn::arange(extent, {}, device), t[0]);
                              }});
    };
    on_each_device([&](const Place& place) {
      if (size == needed)
        check_on(place, {from_table(size)}, seed % 4 == 0 && size < 100'000 ? Mode::unfused : Mode::lazy);
      CHECK_THROWS_AS(values_of(build({from_table(size - 1)}, place.device)[0]), sn::IndexError);
    });
  });
}

}  // namespace
}  // namespace test
