// Running reductions.
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/scans.hpp>

namespace sinter {
namespace {

using ir::Combiner;
using lib::Name;

Tensor along(Name name, Combiner combiner, const Tensor& x, std::optional<Integer> axis) {
  lib::check_computable(name, x.dtype());
  if (!axis) return lib::scan(name, combiner, lib::flattened(name, x), 0);
  const Dims axes = lib::reduced_axes(name, *axis, x.shape().size());
  return axes.empty() ? lib::unchanged(name, x) : lib::scan(name, combiner, x, static_cast<int>(axes[0]));
}

Tensor along(Name name, Combiner combiner, Combiner on_bool, const Tensor& x, std::optional<Integer> axis) {
  return along(name, x.dtype() == DType::bool_ ? on_bool : combiner, x, axis);
}

}  // namespace

Tensor cumsum(const Tensor& x, std::optional<Integer> axis, const ScanOptions& options) {
  return along("cumsum", Combiner::sum, Combiner::any, lib::summands("cumsum", x, options.dtype), axis);
}

Tensor cumprod(const Tensor& x, std::optional<Integer> axis, const ScanOptions& options) {
  return along("cumprod", Combiner::prod, Combiner::all, lib::summands("cumprod", x, options.dtype), axis);
}

Tensor cummax(const Tensor& x, std::optional<Integer> axis, const ScanOptions& options) {
  return along("cummax", Combiner::max, Combiner::any, lib::elements_of("cummax", x, options.dtype), axis);
}

Tensor cummin(const Tensor& x, std::optional<Integer> axis, const ScanOptions& options) {
  return along("cummin", Combiner::min, Combiner::all, lib::elements_of("cummin", x, options.dtype), axis);
}

Tensor logcumsumexp(const Tensor& x, std::optional<Integer> axis, const ScanOptions& options) {
  constexpr Name name = "logcumsumexp";
  const Tensor elements = lib::elements_of(name, x, options.dtype);
  if (options.dtype) lib::check_floating(name, *options.dtype);
  const DType dtype = lib::promote_to_float(name, {elements});
  return along(name, Combiner::logsumexp, lib::convert(elements, dtype), axis);
}

}  // namespace sinter
