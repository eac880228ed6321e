#include "ir/index.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace sinter::ir {
namespace {

std::int64_t wrapping_mad(std::int64_t a, std::int64_t b, std::int64_t c) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b) +
                                   static_cast<std::uint64_t>(c));
}

std::int64_t saturating_mad(std::int64_t a, std::int64_t b, std::int64_t c) {
  using Limits = std::numeric_limits<std::int64_t>;
  const auto exact = static_cast<__int128_t>(a) * b + c;
  return static_cast<std::int64_t>(std::clamp<__int128_t>(exact, Limits::min(), Limits::max()));
}

Index add_scaled(const Index& a, const Index& b, std::int64_t factor) {
  Index sum = wrapping_mad(b.constant, factor, a.constant);
  const Term* left = a.terms.begin();
  for (const Term right : b.terms) {
    for (; left != a.terms.end() && left->atom < right.atom; ++left) sum.terms.push_back(*left);
    const bool in_both = left != a.terms.end() && left->atom == right.atom;
    const std::int64_t coefficient =
        wrapping_mad(right.coefficient, factor, in_both ? (left++)->coefficient : 0);
    if (coefficient != 0) sum.terms.push_back({right.atom, coefficient});
  }
  for (; left != a.terms.end(); ++left) sum.terms.push_back(*left);
  return sum;
}

}  // namespace

Index operator+(const Index& a, const Index& b) { return add_scaled(a, b, 1); }
Index operator-(const Index& a, const Index& b) { return add_scaled(a, b, -1); }
Index operator*(const Index& index, std::int64_t factor) { return add_scaled(0, index, factor); }

std::int64_t Index::coefficient(AtomId atom) const {
  const auto* term = std::ranges::find(terms, atom, &Term::atom);
  return term == terms.end() ? 0 : term->coefficient;
}

std::int64_t Index::common_factor() const {
  std::int64_t factor = 0;
  for (const Term term : terms) factor = std::gcd(factor, term.coefficient);
  return factor;
}

std::uint64_t Index::hash() const {
  std::uint64_t hash = mix(1, constant);
  for (const Term term : terms) hash = mix(mix(hash, term.atom), term.coefficient);
  return hash;
}

Index IndexPool::add_variable(Range range) {
  atoms_.push_back({Atom::Kind::variable, 0, variable_count_, range, bit(variable_count_)});
  ++variable_count_;
  return Index(Term{static_cast<AtomId>(atoms_.size() - 1), 1});
}

Index IndexPool::intern(Atom::Kind kind, const Index& operand, std::int64_t number, Range range,
                        Variables own) {
  const auto next = static_cast<AtomId>(atoms_.size());
  const AtomId id = interner_.find_or_add(mix(operand.hash(), number), next, [&](AtomId other) {
    const Atom& atom = atoms_[other];
    return atom.kind == kind && atom.number == number && atom.range == range && atom.operand == operand;
  });
  if (id < next) return Index(Term{id, 1});
  Atom atom{kind, operand, number, range, own | variables(operand)};
  list_values(operand, atom.values);
  if (kind == Atom::Kind::value) atom.values.push_back(static_cast<int>(number));
  atoms_.push_back(std::move(atom));
  return Index(Term{id, 1});
}

IndexPool::Division IndexPool::divide(const Index& index, std::int64_t divisor) const {
  Division parts{0, index.constant};
  for (const Term term : index.terms) {
    if (term.coefficient % divisor == 0) {
      parts.quotient.terms.push_back({term.atom, term.coefficient / divisor});
    } else {
      parts.rest.terms.push_back(term);
    }
  }
  parts.quotient.constant = floor_div(range(parts.rest).lo, divisor);
  parts.rest.constant -= parts.quotient.constant * divisor;
  return parts;
}

std::optional<std::int64_t> IndexPool::separating_factor(const Index& index, std::int64_t divisor) const {
  auto terms = index.terms;
  std::ranges::sort(terms, std::greater{}, [](Term term) { return std::abs(term.coefficient); });
  std::int64_t factor = divisor;
  for (const Term term : terms) {
    factor = std::gcd(factor, term.coefficient);
    if (factor == 1) break;
    if (range(divide(index, factor).rest).hi < factor) return factor;
  }
  return std::nullopt;
}

const Atom* IndexPool::sole_atom(const Index& index, Atom::Kind kind) const {
  if (index.terms.size() != 1 || index.terms[0].coefficient != 1) return nullptr;
  const Atom& atom = atoms_[index.terms[0].atom];
  return atom.kind == kind ? &atom : nullptr;
}

Index IndexPool::div(const Index& index, std::int64_t divisor) {
  const auto [quotient, rest] = divide(index, divisor);
  const Range values = range(rest);
  if (values.hi < divisor) return quotient;
  if (const auto factor = separating_factor(rest, divisor))
    return quotient + div(divide(rest, *factor).quotient, divisor / *factor);
  if (const Atom* inner = sole_atom(rest, Atom::Kind::div))
    return quotient + div(inner->operand + rest.constant * inner->number, inner->number * divisor);
  if (const Atom* inner = sole_atom(rest, Atom::Kind::mod);
      inner && rest.constant == 0 && inner->number % divisor == 0) {
    const std::int64_t period = inner->number / divisor;
    return quotient + mod(div(Index(inner->operand), divisor), period);
  }
  return quotient + intern(Atom::Kind::div, rest, divisor, {0, values.hi / divisor});
}

Index IndexPool::mod(const Index& index, std::int64_t divisor) {
  Index rest = divide(index, divisor).rest;
  if (range(rest).hi < divisor) return rest;
  if (const auto factor = separating_factor(rest, divisor)) {
    const auto [high, low] = divide(rest, *factor);
    return mod(high, divisor / *factor) * *factor + low;
  }
  if (const Atom* inner = sole_atom(rest, Atom::Kind::mod); inner && inner->number % divisor == 0)
    return mod(inner->operand + rest.constant, divisor);
  return intern(Atom::Kind::mod, rest, divisor, {0, divisor - 1});
}

Index IndexPool::within(const Index& index, Range bounds) {
  const Range values = range(index);
  if (bounds.contains(values)) return index;
  bounds = bounds.within(values);
  return bounds.lo == bounds.hi ? bounds.lo : intern(Atom::Kind::within, index, 0, bounds);
}

Index IndexPool::value(int number, Range range, Variables variables) {
  return intern(Atom::Kind::value, 0, number, range, variables);
}

Index IndexPool::recombine(Index index) {
  for (std::size_t i = 0; i < index.terms.size();) {
    const Term term = index.terms[i++];
    if (atoms_[term.atom].kind != Atom::Kind::mod) continue;
    const Atom remainder = atoms_[term.atom];
    const Index quotient = div(remainder.operand, remainder.number);
    const std::int64_t weight = term.coefficient * remainder.number;
    const auto present = [&](Term part) { return index.coefficient(part.atom) == part.coefficient * weight; };
    if (!std::ranges::all_of(quotient.terms, present)) continue;
    index = index - Index(term) - quotient * weight + remainder.operand * term.coefficient;
    i = 0;
  }
  return index;
}

std::vector<Index> IndexPool::unravel(const Index& position, std::span<const std::int64_t> extents) {
  std::vector<Index> coordinates(extents.size());
  std::int64_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) {
    coordinates[axis] = div(position, stride);
    if (axis > 0) coordinates[axis] = mod(coordinates[axis], extents[axis]);
  }
  return coordinates;
}

Range IndexPool::range(const Index& index) const {
  Range sum{index.constant, index.constant};
  for (const auto [atom, coefficient] : index.terms) {
    const Range values = atoms_[atom].range;
    sum.lo = saturating_mad(coefficient > 0 ? values.lo : values.hi, coefficient, sum.lo);
    sum.hi = saturating_mad(coefficient > 0 ? values.hi : values.lo, coefficient, sum.hi);
  }
  return sum;
}

Variables IndexPool::variables(const Index& index) const {
  Variables found = 0;
  for (const Term term : index.terms) found |= atoms_[term.atom].variables;
  return found;
}

Variables IndexPool::irregular(const Index& index) const {
  Variables found = 0;
  for (const Term term : index.terms)
    if (atoms_[term.atom].kind != Atom::Kind::variable) found |= atoms_[term.atom].variables;
  return found;
}

bool IndexPool::is_affine(const Index& index) const {
  return std::ranges::all_of(index.terms,
                             [&](Term term) { return atoms_[term.atom].kind == Atom::Kind::variable; });
}

bool IndexPool::is_indirect(const Index& index) const {
  return std::ranges::any_of(index.terms, [&](Term term) { return !atoms_[term.atom].values.empty(); });
}

void IndexPool::list_values(const Index& index, SmallVector<int, 4>& values) const {
  for (const Term term : index.terms)
    for (const int value : atoms_[term.atom].values)
      if (std::ranges::count(values, value) == 0) values.push_back(value);
}

Index Substitution::operator()(const Index& index) {
  Index result = index.constant;
  for (const Term term : index.terms) result = add_scaled(result, import(term.atom), term.coefficient);
  return to_->recombine(std::move(result));
}

Index Substitution::import(AtomId id) {
  if ((*from_)[id].kind == Atom::Kind::variable) return variables_[(*from_)[id].number];
  if (const auto known = imported_.find(id); known != imported_.end()) return known->second;
  const Atom atom = (*from_)[id];  // a copy, since the pools may be one
  Index result = atom.kind == Atom::Kind::value ? values_(atom) : (*this)(atom.operand);
  if (atom.kind == Atom::Kind::div) result = to_->div(result, atom.number);
  if (atom.kind == Atom::Kind::mod) result = to_->mod(result, atom.number);
  return imported_[id] = result;
}

}  // namespace sinter::ir
