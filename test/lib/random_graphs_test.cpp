// Random programs, compared with the reference evaluator.
//
// SINTER_TEST_GRAPHS sets how many each test runs, and SINTER_TEST_SEED the seed of the first.
#include "test/support/check.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace test {
namespace {

constexpr std::int64_t most_elements = 30'000;

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoll(text) : otherwise;
}

// The share of elements for which the reference allows only a narrow range.
double pinned_share(const Expr& x) {
  const std::vector<Range>& elements = x.array().elements;
  const auto pinned = [](const Range& range) {
    return range.is_exact() ||
           (!range.is_anything() && range.high - range.low <= 0.05 * std::max<Real>(1, std::abs(range.low)));
  };
  return elements.empty()
             ? 1
             : static_cast<double>(std::ranges::count_if(elements, pinned)) / std::ssize(elements);
}

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  Exprs program() {
    Ints shape;
    for (std::int64_t axes = random_.between(1, 4); axes > 0; --axes) {
      const std::int64_t extent =
          random_.pick(std::array{1, 2, 3, 4, 5, 8, 10, 16, 17, 33, 64, 100, 257, 1024, 2500});
      if (size_of(shape) * extent <= most_elements / 2)
        shape.insert(shape.begin() + random_.between(0, std::ssize(shape)), extent);
    }
    values_ = {fresh(shape)};
    for (const std::int64_t count = random_.between(4, 16); std::ssize(values_) < count;) {
      const std::optional<Expr> next = step(recent());
      // A value that could be almost anything would make all that follows it pass.
      if (next && size_of(next->shape()) <= most_elements && pinned_share(*next) >= 0.9)
        values_.push_back(*next);
    }
    Exprs outputs{values_.back()};
    for (std::int64_t more = random_.between(0, 3); more > 0; --more)
      outputs.push_back(random_.pick(values_));
    return outputs;
  }

 private:
  Expr recent() { return random_.one_in(4) ? random_.pick(values_) : values_.back(); }
  std::int64_t axis_of(const Expr& x) { return random_.between(-x.ndim(), x.ndim() - 1); }

  Expr fresh(const Ints& shape) {
    const DType dtype = random_.one_in(2) ? float32 : random_.pick(all_dtypes);
    const Layout layout = random_.one_in(2) ? Layout::dense : random_.pick(all_layouts);
    if (is_float(dtype) && random_.one_in(3)) return random_.reals(dtype, shape, -3, 3, layout);
    return random_.integers(dtype, shape, -5, 5, layout);
  }

  // Something that broadcasts with `x`.
  Expr partner(const Expr& x) {
    if (random_.one_in(5)) return random_.pick(Exprs{0, 1, 2, 3, 0.5, -1.25, 0.1});
    for (int tries = 0; tries < 3; ++tries) {
      Expr other = random_.pick(values_);
      const std::optional<Ints> shape = broadcast(x.shape(), other.shape());
      if (shape && size_of(*shape) <= most_elements && !random_.one_in(3)) return other;
    }
    if (x.ndim() > 0 && random_.one_in(4))
      return random_.one_in(2) ? flip(x, axis_of(x)) : arange(0, x.shape().back());
    Ints shape = x.shape();
    for (std::int64_t& extent : shape)
      if (random_.one_in(3)) extent = 1;
    return fresh(shape);
  }

  std::optional<Expr> step(const Expr& x) {
    const std::int64_t kind = random_.between(0, x.ndim() == 0 ? 4 : 11);
    if (kind < 5) return elementwise(x);
    if (kind < 8) return view(x);
    if (kind < 9) return joined(x);
    return reduced(x);
  }

  std::optional<Expr> elementwise(const Expr& x) {
    if (random_.one_in(8)) return astype(x, random_.pick(all_dtypes));
    if (random_.one_in(4)) {
      const std::string_view name = random_.pick(operator_names(1));
      return accepts(name, {x}) ? std::optional(map(name, {x})) : std::nullopt;
    }
    Exprs operands{x, partner(x)};
    if (random_.one_in(8)) return where(x > 0, operands[0] * 2, operands[1]);
    if (random_.one_in(2)) std::swap(operands[0], operands[1]);
    const std::string_view name = random_.one_in(2) ? random_.pick(operator_names(2))
                                                    : random_.pick(std::array{"+", "-", "*", "maximum"});
    return accepts(name, operands) && is_defined(name, operands) ? std::optional(map(name, operands))
                                                                 : std::nullopt;
  }

  // Not an integer division that may be by zero, nor a power that PyTorch treats apart.
  static bool is_defined(std::string_view name, const Exprs& operands) {
    const DType dtype = result_type(operands);
    const Expr& right = operands[1];
    if (name == "pow") return !right.array().weak || !is_float(right.dtype());
    const bool divides = name == "%" || name == "remainder" || name == "fmod" || name.ends_with("_divide");
    return !divides || is_float(dtype) ||
           std::ranges::none_of(as_operand(right, dtype, right.shape()),
                                [](const Range& r) { return r.contains(0); });
  }

  Expr view(const Expr& x) {
    const std::int64_t axis = axis_of(x);
    Ints shape = x.shape();
    switch (random_.between(0, 4)) {
      case 0: {
        Ints order(x.ndim());
        std::iota(order.begin(), order.end(), 0);
        for (std::int64_t i = 1; i < x.ndim(); ++i) std::swap(order[i], order[random_.between(0, i)]);
        return transpose(x, order);
      }
      case 1: return flip(x, axis);
      case 2: {
        const std::int64_t extent = shape[(axis + x.ndim()) % x.ndim()];
        const std::int64_t start = random_.between(0, extent / 3);
        const std::int64_t stop = extent - random_.between(0, extent / 3);
        return slice(x, axis, start, stop, random_.pick(std::array{1, 1, 2, 3}));
      }
      case 3: return reshape(x, factors_of(size_of(shape)));
      default:
        shape.insert(shape.begin() + random_.between(0, x.ndim()), 1);
        const Expr expanded = reshape(x, shape);
        *std::ranges::find(shape, 1) = random_.between(1, 5);
        return broadcast_to(expanded, shape);
    }
  }

  Ints factors_of(std::int64_t size) {
    Ints shape(random_.between(1, 4), 1);
    for (std::int64_t prime = 2; size > 1; ++prime)
      for (; size % prime == 0; size /= prime) shape[random_.between(0, std::ssize(shape) - 1)] *= prime;
    return shape;
  }

  Expr joined(const Expr& x) {
    const std::int64_t axis = random_.between(0, x.ndim() - 1);
    if (random_.one_in(2)) {
      std::vector<sn::PadWidth> widths(x.ndim());
      widths[axis] = {random_.between(x.shape()[axis] > 1 ? -1 : 0, 3), random_.between(0, 3)};
      return pad(x, widths, random_.between(0, 1));
    }
    Ints shape = x.shape();
    shape[axis] = random_.between(0, 5);
    const std::int64_t cut = random_.between(0, x.shape()[axis]);
    const Exprs pieces =
        random_.one_in(2) ? Exprs{x, fresh(shape)} : Exprs{slice(x, axis, cut), slice(x, axis, 0, cut)};
    return concat(pieces, axis);
  }

  Expr reduced(const Expr& x) {
    Ints axes;
    for (std::int64_t axis = 0; axis < x.ndim(); ++axis)
      if (random_.one_in(3)) axes.push_back(axis);
    if (axes.empty()) axes = {-1};
    if (is_float(x.dtype()) && random_.one_in(8)) return softmax(x, axes);
    const std::string_view name = random_.one_in(3) ? "sum" : random_.pick(reduction_names(x.dtype()));
    if (random_.one_in(2)) return reduce(name, x, axes, {.keepdims = random_.one_in(2)});
    return x + reduce(name, x, axes, sn::keepdims);
  }

  Random random_;
  Exprs values_;
};

void check_random_programs(Mode mode, std::int64_t usual_count) {
  const std::int64_t first = setting("SINTER_TEST_SEED", 1000 * static_cast<int>(mode));
  for (std::int64_t seed = first; seed < first + setting("SINTER_TEST_GRAPHS", usual_count); ++seed) {
    INFO("SINTER_TEST_SEED=" << seed << " SINTER_TEST_GRAPHS=1");
    check(Generator(seed).program(), mode);
  }
}

TEST_CASE("random programs, evaluated lazily", "[random-lazy]") { check_random_programs(Mode::lazy, 80); }
TEST_CASE("random programs, through jit", "[random-jit]") { check_random_programs(Mode::jit, 60); }
TEST_CASE("random programs, unfused", "[random-unfused]") { check_random_programs(Mode::unfused, 20); }

TEST_CASE("the reference evaluator leaves little room", "[random-unfused]") {
  const auto only = [](const Expr& x) { return fit(x.array().elements.at(0), x.dtype()); };
  const Expr ones = input(float32, {100'000}, Values{1});
  CHECK(only(reduce("sum", ones)).is_exact());
  CHECK(only(reduce("sum", ones)).low == 100'000);
  CHECK(only(ones / 3).low == 1.0F / 3);
  CHECK(only(exp(ones)).contains(2.7182818F));
  CHECK_FALSE(only(exp(ones)).contains(2.718284F));
  CHECK(only(softmax(ones, {0})).contains(1e-5F));
  CHECK_FALSE(only(softmax(ones, {0})).contains(1.00002e-5F));
  CHECK_FALSE(only(-(ones * 0)).contains(0.0));
  CHECK_FALSE(only(ones).contains(nan));
}

}  // namespace
}  // namespace test
