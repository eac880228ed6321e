// Gathers, and scatters with all the ways to combine.
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"
#include "lib/ops/selections.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace sinter {
namespace {

using ir::Combiner;
using ir::FaultKind;
using lib::Selection;

template <class Options>
ir::IndexRules rules_of(FaultKind operation, const Options& options) {
  return {operation, options.check_bounds, options.wrap};
}

Tensor spread(const Selection& selection, const Tensor& values) {
  return lib::stretch(selection.name(), values, selection.shape);
}

Tensor combined(Tensor base, const Selection& selection, const Tensor& values, Combiner combiner,
                bool include_self) {
  if (!include_self) {
    const Tensor nothing = lib::literal(ir::identity_of(combiner, base.dtype()));
    base = lib::scatter(base, selection, spread(selection, nothing), Combiner::last);
  }
  return lib::scatter(base, selection, spread(selection, values), combiner);
}

// How many values each element gets. A row that is indexed as a whole is counted once.
Tensor count_updates(const Tensor& base, Selection selection) {
  const lib::Name name = selection.name();
  Shape shape = base.shape();
  for (std::size_t k = 0; k < selection.along.size(); ++k) {
    const auto varies = [&](const Selection::Indexed& each) { return each.indices.strides()[k] != 0; };
    if (selection.along[k] != Selection::none && std::ranges::none_of(selection.indexed, varies))
      shape[selection.along[k]] = selection.shape[k] = 1;
  }
  for (auto& [axis, indices] : selection.indexed)
    indices = lib::view(name, indices, selection.shape, indices.strides());
  const DType dtype = product(selection.shape) < ir::highest(DType::int32) ? DType::int32 : DType::int64;
  const Tensor zeros = lib::copy(name, lib::stretch(name, lib::convert(0, dtype), shape),
                                 lib::Order::row_major, base.device());
  return lib::scatter(zeros, selection, spread(selection, lib::convert(1, dtype)), Combiner::sum);
}

Tensor mean_of(const Tensor& base, DType dtype, const Selection& selection, const Tensor& values,
               bool include_self) {
  Tensor total = combined(base, selection, values, Combiner::sum, include_self);
  if (product(selection.shape) == 0) return total;
  const Tensor counts = count_updates(base, selection);
  const Tensor divisor = include_self ? counts + 1 : maximum(counts, 1);
  return ir::is_float(dtype) ? total / divisor : floor_divide(lib::convert(total, dtype), divisor);
}

// Atomic operations take no fewer than 32 bits. Narrow integers wrap to the same result, and narrow floats
// are rounded only once.
DType working_type(DType dtype) {
  return ir::is_float(dtype) ? ir::compute_type(dtype) : ir::bytes_of(dtype) < 4 ? DType::int32 : dtype;
}

Tensor put(const Tensor& given_base, const Selection& selection, const Tensor& given, Combine how,
           bool include_self) {
  const lib::Name name = selection.name();
  const DType dtype = given_base.dtype();
  lib::check_tensor(name, given);
  const Tensor converted = given.dtype() == dtype ? given : lib::cast(name, given, dtype);
  if (how == Combine::set)
    return lib::scatter(given_base, selection, spread(selection, converted), Combiner::last);

  lib::check_computable(name, dtype);
  const Tensor base = lib::convert(given_base, working_type(dtype)),
               values = lib::convert(converted, base.dtype());
  const auto by = [&](Combiner combiner, Combiner on_bool) {
    return lib::convert(
        combined(base, selection, values, dtype == DType::bool_ ? on_bool : combiner, include_self), dtype);
  };
  switch (how) {
    case Combine::add: return by(Combiner::sum, Combiner::max);
    case Combine::multiply: return by(Combiner::prod, Combiner::min);
    case Combine::min: return by(Combiner::min, Combiner::min);
    case Combine::max: return by(Combiner::max, Combiner::max);
    case Combine::mean:
      if (dtype == DType::bool_)
        throw DTypeError(fmt::format("{}: a mean needs integers or floats, not bool", name));
      return lib::convert(mean_of(base, dtype, selection, values, include_self), dtype);
    default: throw ValueError(fmt::format("{}: {} is not a value of Combine", name, static_cast<int>(how)));
  }
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, std::optional<Integer> axis,
            const IndexOptions& options) {
  const Tensor source = axis ? x : lib::flattened("take", x);
  return lib::gather(
      source, lib::select_on_axis(rules_of(FaultKind::take, options), source, indices, axis.value_or(0)));
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, Integer axis, const IndexOptions& options) {
  return lib::gather(
      x, lib::select_along_axis(rules_of(FaultKind::take_along_axis, options), x, indices, axis, true));
}

Tensor index(const Tensor& x, const IndexList& indices, const IndexOptions& options) {
  return lib::gather(x, lib::select_by_list(rules_of(FaultKind::index, options), x, indices));
}

Tensor index_add(const Tensor& base, const Tensor& indices, const Tensor& values, Integer axis,
                 const IndexOptions& options) {
  return put(base, lib::select_on_axis(rules_of(FaultKind::index_add, options), base, indices, axis), values,
             Combine::add, true);
}

Tensor put_along_axis(const Tensor& base, const Tensor& indices, const Tensor& values, Integer axis,
                      const ScatterOptions& options) {
  return put(base,
             lib::select_along_axis(rules_of(FaultKind::put_along_axis, options), base, indices, axis, false),
             values, options.combine, options.include_self);
}

Tensor index_put(const Tensor& base, const IndexList& indices, const Tensor& values,
                 const ScatterOptions& options) {
  return put(base, lib::select_by_list(rules_of(FaultKind::index_put, options), base, indices), values,
             options.combine, options.include_self);
}

}  // namespace sinter
