#include "ir/literals.hpp"

#include "ir/lower/lower.hpp"
#include "test/support/catch.hpp"
#include "test/support/interpret.hpp"

namespace sinter::ir {
namespace {

// out[i] = i * factor + 4, in vectors of 4.
Loops ramp(std::int64_t count, std::int64_t factor) {
  Kernel kernel({{count, Role::parallel}});
  const Expr i{&kernel,
               kernel.add({.kind = ValueKind::index, .dtype = DType::int64, .index = Kernel::coordinate(0)})};
  kernel.stores.push_back({kernel.buffer({0, DType::int64, 8}), Kernel::coordinate(0),
                           (i * i.integer(factor) + i.integer(4)).id});
  Dimension all = dimension_of(kernel, {0});
  all.serial = 100;
  all.width = 4;
  return lower(kernel, {.parallel = {all}, .reduced = {}, .tail = Tail::peeled}).loops;
}

TEST_CASE("Loops that differ only in numbers have one structure", "[literals]") {
  CHECK(skeleton_of(ramp(21, 3)).structure == skeleton_of(ramp(34, 7)).structure);
  CHECK(skeleton_of(ramp(21, 3)).structure != skeleton_of(ramp(32, 3)).structure);
}

TEST_CASE("One binary with its literals lifted does the work of another", "[literals]") {
  const Loops first = ramp(21, 3);
  const std::vector<Literal> old = skeleton_of(first).literals, wanted = skeleton_of(ramp(34, 7)).literals;
  std::vector<std::int64_t> out(36, -1), expected(36, -1);
  std::vector<std::uint64_t> words{reinterpret_cast<std::uintptr_t>(out.data())};
  std::vector<bool> differs;
  for (std::size_t i = 0; i < old.size(); ++i) {
    differs.push_back(old[i].bits != wanted[i].bits);
    if (differs.back()) words.push_back(wanted[i].bits);
  }
  ::test::interpret(lift_literals(first, differs), words, 1);
  for (int i = 0; i < 34; ++i) expected[i] = i * 7 + 4;
  CHECK(out == expected);
}

}  // namespace
}  // namespace sinter::ir
