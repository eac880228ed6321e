#include "ir/index.hpp"

#include "test/support/catch.hpp"

#include <functional>
#include <random>

namespace sinter::ir {
namespace {

using Point = std::vector<std::int64_t>;

std::int64_t value_at(const IndexPool& pool, const Index& index, const Point& point) {
  std::int64_t sum = index.constant;
  for (const auto [id, coefficient] : index.terms) {
    const Atom& atom = pool[id];
    if (atom.kind == Atom::Kind::variable) {
      sum += coefficient * point[atom.number];
      continue;
    }
    const std::int64_t operand = value_at(pool, atom.operand, point);
    if (operand < 0) FAIL("the operand of a division is negative");
    sum += coefficient * (atom.kind == Atom::Kind::div ? operand / atom.number : operand % atom.number);
  }
  return sum;
}

// An index in simplified form, beside the plain arithmetic that it stands for.
struct Sample {
  Index index;
  std::function<std::int64_t(const Point&)> exact;
};

class Sampler {
 public:
  explicit Sampler(unsigned seed) : random_(seed) {
    for (int axis = 0; axis < 3; ++axis) {
      extents.push_back(pick({1, 2, 3, 4, 6, 8, 12, 16, 30}));
      variables_.push_back(pool.add_variable({0, extents.back() - 1}));
    }
  }

  Sample sample(int depth) {
    if (depth == 0) {
      const auto axis = pick({0, 1, 2});
      return {variables_[axis], [axis](const Point& point) { return point[axis]; }};
    }
    const Sample a = sample(depth - 1);
    const std::int64_t n = pick({1, 2, 3, 4, 6, 8, 12, 24, 7});
    switch (pick({0, 0, 1, 2, 3})) {
      case 0: {
        const Sample b = sample(depth - 1);
        const std::int64_t factor = n * pick({1, 1, 1, -1}), shift = pick({0, 0, 1, -1, 5, -24});
        return {pool.recombine(a.index * factor + b.index + shift),
                [=](const Point& p) { return a.exact(p) * factor + b.exact(p) + shift; }};
      }
      case 1: return {pool.div(a.index, n), [=](const Point& p) { return floor_div(a.exact(p), n); }};
      case 2: return {pool.mod(a.index, n), [=](const Point& p) { return floor_mod(a.exact(p), n); }};
      default: return {pool.recombine(pool.div(a.index, n) * n + pool.mod(a.index, n)), a.exact};
    }
  }

  Point point() {
    Point point;
    for (const std::int64_t extent : extents) point.push_back(static_cast<std::int64_t>(random_() % extent));
    return point;
  }

  IndexPool pool;
  std::vector<std::int64_t> extents;

 private:
  std::int64_t pick(std::initializer_list<std::int64_t> options) {
    return options.begin()[random_() % options.size()];
  }

  std::mt19937 random_;
  std::vector<Index> variables_;
};

TEST_CASE("A simplified index has the value of the arithmetic that made it, and stays in its range",
          "[index]") {
  for (unsigned seed = 0; seed < 4000; ++seed) {
    Sampler sampler(seed);
    const Sample sample = sampler.sample(1 + static_cast<int>(seed % 5));
    const Range range = sampler.pool.range(sample.index);
    int wrong = 0;
    for (int i = 0; i < 24; ++i) {
      const Point point = sampler.point();
      const std::int64_t exact = sample.exact(point);
      wrong +=
          value_at(sampler.pool, sample.index, point) != exact || !range.contains({exact, exact}) ? 1 : 0;
    }
    CAPTURE(seed);
    REQUIRE(wrong == 0);
  }
}

TEST_CASE("Substituting into an index composes the two", "[index]") {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Sampler outer(seed), inner(seed + 100'000);
    const Sample sample = outer.sample(3);
    std::vector<Sample> arguments;
    std::vector<Index> values;
    for (const std::int64_t extent : outer.extents) {
      arguments.push_back(inner.sample(2));
      values.push_back(inner.pool.mod(arguments.back().index, extent));
    }
    const Index composed = Substitution(outer.pool, inner.pool, values)(sample.index);
    const Point point = inner.point();
    Point image;
    for (std::size_t axis = 0; axis < 3; ++axis)
      image.push_back(floor_mod(arguments[axis].exact(point), outer.extents[axis]));
    CAPTURE(seed);
    REQUIRE(value_at(inner.pool, composed, point) == sample.exact(image));
  }
}

TEST_CASE("Divisions that the ranges make needless disappear", "[index]") {
  IndexPool pool;
  const Index row = pool.add_variable({0, 99}), column = pool.add_variable({0, 37}),
              lane = pool.add_variable({0, 7});

  SECTION("a slice") {
    CHECK(pool.unravel(row * 40 + column + 41, Point{102, 40}) == std::vector{row + 1, column + 1});
  }
  SECTION("a flip") {
    CHECK(pool.unravel(3799 - row * 38 - column, Point{100, 38}) == std::vector{99 - row, 37 - column});
  }
  SECTION("lanes within a row") { CHECK(pool.mod(row * 8 + lane, 128) == pool.mod(row, 16) * 8 + lane); }
  SECTION("a reshape there and back") {
    const Index position = row * 38 + column;
    const std::vector<Index> parts = pool.unravel(position, Point{109, 5, 7});
    CHECK(pool.recombine(parts[0] * 35 + parts[1] * 7 + parts[2]) == position);
  }
  SECTION("a piece of a join") {
    const Index inside = pool.within(column - 13, {0, 24});
    const Index element = pool.mod(row * 25 + inside, 25);
    CHECK(Substitution(pool, pool, {row, column, lane})(element) == column - 13);
  }
}

}  // namespace
}  // namespace sinter::ir
