#include "lib/ops/selections.hpp"

#include "jit/fault.hpp"
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <fmt/format.h>

namespace sinter::lib {
namespace {

Tensor checked_indices(const Selection& selection, const Tensor& indices, std::int64_t extent) {
  const Name name = selection.name();
  check_tensor(name, indices);
  if (!ir::is_integer(indices.dtype()))
    throw DTypeError(
        fmt::format("{}: indices must be integers, not {}; {}", name, to_string(indices.dtype()),
                    indices.dtype() == DType::bool_ ? "for a mask, use where" : "convert with astype"));
  if (const auto known = literal_of(indices);
      known && !selection.rules.allowed(extent).contains({known->as_int(), known->as_int()}))
    runtime::raise({static_cast<std::int64_t>(selection.rules.operation), known->as_int(), extent});
  return ordinary(name, indices);
}

// Gives the indices the selection's shape, with this many axes after their own.
Selection finished(Selection selection, const Tensor& x, std::size_t trailing) {
  const Name name = selection.name();
  check_shape(name, selection.shape);
  for (auto& [axis, indices] : selection.indexed) {
    Shape shape = indices.shape();
    Strides strides = indices.strides();
    shape.resize(shape.size() + trailing, 1);
    strides.resize(shape.size(), 0);
    indices = view(name, indices, selection.shape, broadcast_strides(name, shape, strides, selection.shape));
    if (x.shape()[axis] == 0 && indices.size() > 0)
      throw IndexError(fmt::format("{}: every index is out of range for an axis of size 0", name));
  }
  return selection;
}

}  // namespace

Selection select_by_list(ir::IndexRules rules, const Tensor& x, const IndexList& indices) {
  Selection selection{rules};
  const Name name = selection.name();
  check_tensor(name, x);
  const Shape& extents = x.shape();
  if (indices.size() > extents.size())
    throw ShapeError(fmt::format("{}: {} indices are too many for a tensor of shape {}", name, indices.size(),
                                 to_string(extents)));

  Shape picked;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if (const auto given = axis < std::ssize(indices) ? indices[axis] : std::nullopt) {
      selection.indexed.push_back({axis, checked_indices(selection, *given, extents[axis])});
      picked = broadcast_shapes(name, picked, given->shape());
    } else {
      selection.along.push_back(axis);
      selection.shape.push_back(extents[axis]);
    }
  }
  if (selection.indexed.empty())
    throw ValueError(
        fmt::format("{}: needs at least one tensor of indices, but every axis is taken whole", name));

  const int first = selection.indexed.front().axis;
  const bool adjacent = selection.indexed.back().axis - first + 1 == std::ssize(selection.indexed);
  const std::size_t place = adjacent ? first : 0, trailing = selection.shape.size() - place;
  for (std::size_t k = 0; k < picked.size(); ++k) {
    selection.shape.insert(selection.shape.begin() + place + k, picked[k]);
    selection.along.insert(selection.along.begin() + place + k, Selection::none);
  }
  return finished(std::move(selection), x, trailing);
}

Selection select_on_axis(ir::IndexRules rules, const Tensor& x, const Tensor& indices, std::int64_t axis) {
  const Name name = name_of(rules.operation);
  check_tensor(name, x);
  IndexList list(check_axis(name, axis, x.shape().size()));
  list.emplace_back(indices);
  return select_by_list(rules, x, list);
}

Selection select_along_axis(ir::IndexRules rules, const Tensor& x, const Tensor& indices, std::int64_t axis,
                            bool may_grow) {
  Selection selection{rules};
  const Name name = selection.name();
  check_tensor(name, x);
  const int indexed = check_axis(name, axis, x.shape().size());
  selection.indexed.push_back({indexed, checked_indices(selection, indices, x.shape()[indexed])});
  const auto misfit = [&](std::string_view rule) {
    return ShapeError(fmt::format("{}: indices of shape {} do not fit axis {} of shape {}: {}", name,
                                  to_string(indices.shape()), axis, to_string(x.shape()), rule));
  };
  if (indices.ndim() != x.ndim()) throw misfit("they must have the same rank");
  for (int other = 0; other < x.ndim(); ++other) {
    const std::int64_t own = x.shape()[other], given = indices.shape()[other];
    const bool follows_indices = other == indexed || (may_grow && own == 1);
    if (!follows_indices && given != own && given != 1) throw misfit("they must broadcast on the other axes");
    selection.shape.push_back(follows_indices ? given : own);
    selection.along.push_back(other == indexed ? Selection::none : other);
  }
  return finished(std::move(selection), x, 0);
}

}  // namespace sinter::lib
