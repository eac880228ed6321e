// Every index has one form: a constant plus a sorted sum of coefficient x atom. Views are substitutions into
// it, and strides, vector widths and 32-bit safety are read off it.
#pragma once

#include "ir/interner.hpp"
#include "ir/support.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

namespace sinter::ir {

// Both ends are included.
struct Range {
  std::int64_t lo = 0;
  std::int64_t hi = 0;

  bool contains(Range other) const { return lo <= other.lo && other.hi <= hi; }
  bool overlaps(Range other) const { return lo <= other.hi && other.lo <= hi; }
  Range hull(Range other) const { return {std::min(lo, other.lo), std::max(hi, other.hi)}; }
  // What both have, or this one if that is nothing.
  Range within(Range other) const {
    return overlaps(other) ? Range{std::max(lo, other.lo), std::min(hi, other.hi)} : *this;
  }
  std::int64_t size() const { return hi - lo + 1; }
  friend bool operator==(Range, Range) = default;
};

using AtomId = int;

struct Term {
  AtomId atom;
  std::int64_t coefficient;

  friend bool operator==(Term, Term) = default;
};

struct Index {
  Index(std::int64_t constant = 0) : constant(constant) {}
  explicit Index(Term term) : terms{term} {}

  bool is_constant() const { return terms.empty(); }
  std::int64_t coefficient(AtomId atom) const;
  // The greatest number that divides every coefficient; zero for a constant.
  std::int64_t common_factor() const;
  std::uint64_t hash() const;

  friend bool operator==(const Index&, const Index&) = default;

  std::int64_t constant = 0;
  SmallVector<Term, 4> terms;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& index, std::int64_t factor);

// A set of variables. Those from 63 up share the last bit.
using Variables = std::uint64_t;
constexpr Variables bit(int variable) { return Variables{1} << (variable < 63 ? variable : 63); }

struct Atom {
  enum class Kind : std::uint8_t {
    variable,
    div,  // of an operand that is never negative
    mod,
    // The operand, in a place where a guard keeps it inside `range`. It lets the rest be simplified as if
    // that always held, and a Substitution removes it.
    within,
    value,  // what the kernel's value, or the loops' instruction, `number` gives
  };

  Kind kind;
  Index operand;
  std::int64_t number;  // which variable or value, or the divisor
  Range range;
  Variables variables;
  SmallVector<int, 4> values = {};  // the numbers of those that occur in it
};

// Owns atoms, so that equal indices are equal term by term.
class IndexPool {
 public:
  // The pool's first atoms are its variables, as long as they are made first.
  Index add_variable(Range range);

  // Rounding down, by a positive divisor.
  Index div(const Index& index, std::int64_t divisor);
  Index mod(const Index& index, std::int64_t divisor);
  Index within(const Index& index, Range range);
  // `variables` are those that the value depends on.
  Index value(int number, Range range, Variables variables);
  // Puts n * (x / n) + x % n back together.
  Index recombine(Index index);

  // The coordinates of a row-major position.
  std::vector<Index> unravel(const Index& position, std::span<const std::int64_t> extents);

  Range range(const Index& index) const;
  Variables variables(const Index& index) const;
  // The variables that occur inside a div, a mod or a value, so have no stride.
  Variables irregular(const Index& index) const;
  bool is_affine(const Index& index) const;
  bool is_indirect(const Index& index) const;
  // Adds the numbers of the values that occur in it, unless they are there.
  void list_values(const Index& index, SmallVector<int, 4>& values) const;

  const Atom& operator[](AtomId atom) const { return atoms_[atom]; }
  const std::vector<Atom>& atoms() const { return atoms_; }

 private:
  // index = divisor * quotient + rest, with the least value of the rest in [0, divisor).
  struct Division {
    Index quotient;
    Index rest;
  };
  Division divide(const Index& index, std::int64_t divisor) const;
  // A factor of the divisor such that the rest of a division by it stays below it.
  std::optional<std::int64_t> separating_factor(const Index& index, std::int64_t divisor) const;
  const Atom* sole_atom(const Index& index, Atom::Kind kind) const;
  Index intern(Atom::Kind kind, const Index& operand, std::int64_t number, Range range, Variables own = 0);

  std::vector<Atom> atoms_;
  Interner interner_;
  int variable_count_ = 0;
};

// Rewrites indices of one pool in another (or the same), with an index in place of each variable.
class Substitution {
 public:
  // Gives what stands for an atom of the kind `value`.
  using ValueMap = std::function<Index(const Atom&)>;

  Substitution(const IndexPool& from, IndexPool& to, std::vector<Index> variables, ValueMap values = {})
      : from_(&from), to_(&to), variables_(std::move(variables)), values_(std::move(values)) {}

  Index operator()(const Index& index);

 private:
  Index import(AtomId id);

  const IndexPool* from_;
  IndexPool* to_;
  std::vector<Index> variables_;
  ValueMap values_;
  std::unordered_map<AtomId, Index> imported_;
};

}  // namespace sinter::ir
