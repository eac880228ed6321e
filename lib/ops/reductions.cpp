// Reductions: what each does to its elements before, and to its result after, one combiner.
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"
#include "lib/ops/rows.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/reductions.hpp>
#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace sinter {
namespace {

using ir::Combiner;
using lib::as_requested;
using lib::elements_of;
using lib::Name;

Tensor floats_of(Name name, const Tensor& x, std::optional<DType> dtype) {
  Tensor elements = elements_of(name, x, dtype);
  lib::check_floating(name, elements.dtype());
  return elements;
}

Tensor accumulate(Name name, Combiner combiner, Combiner on_bool, const Tensor& x, const Axes& axes,
                  const ReduceOptions& options) {
  const Tensor elements = lib::summands(name, x, options.dtype);
  const lib::Rows rows(name, elements, axes, options.keepdims);
  return rows.reduce(elements.dtype() == DType::bool_ ? on_bool : combiner, elements);
}

// The rows of a reduction that has no identity.
lib::Rows filled_rows(Name name, const Tensor& x, const Axes& axes, bool keepdims) {
  lib::Rows rows(name, x, axes, keepdims);
  if (rows.length() == 0)
    throw ShapeError(fmt::format("{}: needs at least one element, but axes {} of shape {} are empty", name,
                                 to_string(rows.axes()), to_string(x.shape())));
  return rows;
}

Tensor extreme(Name name, Combiner combiner, Combiner on_bool, const Tensor& x, const Axes& axes,
               const ReduceOptions& options) {
  const Tensor elements = lib::ordinary(name, x);
  const lib::Rows rows = filled_rows(name, elements, axes, options.keepdims);
  return as_requested(name, rows.reduce(x.dtype() == DType::bool_ ? on_bool : combiner, elements),
                      options.dtype);
}

Tensor position(Name name, Combiner combiner, const Tensor& x, const Axes& axes,
                const ReduceOptions& options) {
  // Values that tie once they are stored must tie here too.
  Tensor elements = lib::quantize(name, lib::ordinary(name, x));
  if (elements.dtype() == DType::bool_) elements = lib::convert(elements, DType::int32);
  const lib::Rows rows = filled_rows(name, elements, axes, options.keepdims);
  return as_requested(name, rows.reduce(combiner, elements), options.dtype);
}

Tensor quantifier(Name name, Combiner combiner, const Tensor& x, const Axes& axes,
                  const ReduceOptions& options) {
  const Tensor elements = lib::truth(name, lib::ordinary(name, x));
  const lib::Rows rows(name, elements, axes, options.keepdims);
  return as_requested(name, rows.reduce(combiner, elements), options.dtype);
}

// In the type that `x` computes in.
Tensor variance(Name name, const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const lib::Rows rows(name, x, axes, options.keepdims);
  const auto count = static_cast<double>(rows.length());
  const double freedom = count == 0 ? 0 : std::max(count - options.ddof, 0.0);
  return rows.reduce(Combiner::moments, lib::widen(x, x.dtype())) / freedom;
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return accumulate("sum", Combiner::sum, Combiner::any, x, axes, options);
}

Tensor prod(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return accumulate("prod", Combiner::prod, Combiner::all, x, axes, options);
}

Tensor mean(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Tensor elements = floats_of("mean", x, options.dtype);
  const lib::Rows rows("mean", elements, axes, options.keepdims);
  return lib::convert(rows.mean(lib::widen(elements, elements.dtype())), elements.dtype());
}

Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const Tensor elements = floats_of("var", x, options.dtype);
  return lib::convert(variance("var", elements, axes, options), elements.dtype());
}

Tensor std(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const Tensor elements = floats_of("std", x, options.dtype);
  return lib::convert(sqrt(variance("std", elements, axes, options)), elements.dtype());
}

Tensor logsumexp(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Tensor elements = elements_of("logsumexp", x, options.dtype);
  if (options.dtype) lib::check_floating("logsumexp", *options.dtype);
  const DType dtype = lib::promote_to_float("logsumexp", {elements});
  const Tensor wide = lib::widen(elements, dtype);
  const lib::Rows rows("logsumexp", wide, axes);
  // Taking off an infinite maximum, which an empty row has too, would give NaN.
  const Tensor top = rows.reduce(Combiner::max, wide);
  const Tensor shift = where(isinf(top), 0, top);
  const Tensor result = lib::convert(log(rows.reduce(Combiner::sum, exp(wide - shift))) + shift, dtype);
  return options.keepdims ? result : squeeze(result, rows.axes());
}

Tensor min(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme("min", Combiner::min, Combiner::all, x, axes, options);
}

Tensor max(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme("max", Combiner::max, Combiner::any, x, axes, options);
}

Tensor argmin(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return position("argmin", Combiner::argmin, x, axes, options);
}

Tensor argmax(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return position("argmax", Combiner::argmax, x, axes, options);
}

Tensor any(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return quantifier("any", Combiner::any, x, axes, options);
}

Tensor all(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return quantifier("all", Combiner::all, x, axes, options);
}

}  // namespace sinter
