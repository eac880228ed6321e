// The reference evaluator's scans.
#include "test/support/expr.hpp"
#include "test/support/folds.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace test {
namespace {

// Replaces each of the elements at `first + line[i]` with the fold of those up to it.
template <class Fold>
void run_along(std::vector<Range>& elements, std::int64_t first, const Ints& line, DType t) {
  Fold fold(t);
  // There is no wider type to carry a float64 sum in, so it errs as a plain loop does.
  if constexpr (std::is_same_v<Fold, Sum>) fold = Sum(t, t != float64);
  bool known = true;
  bool all_negative_zero = std::is_same_v<Fold, Sum> && is_float(t);
  for (const std::int64_t offset : line) {
    Range& x = elements[first + offset];
    known = known && !x.is_anything();
    all_negative_zero = all_negative_zero && may_be_negative_zero(x);
    if (known) fold.add(x);
    x = known ? fit(fold.value(), t) : Range::anything();
    if (all_negative_zero) x = with_negative_zero(x);
  }
}

struct Scan {
  std::string_view name;
  // What integers and bool give, unless they keep their dtype.
  std::optional<DType> from_integers;
  decltype(&run_along<Sum>) run;
  decltype(&sn::cumsum) call;
};

const std::vector<Scan> scans{
    {"cumsum", int64, run_along<Sum>, sn::cumsum},
    {"cumprod", int64, run_along<Product>, sn::cumprod},
    {"cummax", {}, run_along<Extreme<1>>, sn::cummax},
    {"cummin", {}, run_along<Extreme<-1>>, sn::cummin},
    {"logcumsumexp", float32, run_along<LogSumExp>, sn::logcumsumexp},
};

}  // namespace

Expr scan(std::string_view name, const Expr& x, std::optional<std::int64_t> axis,
          const sn::ScanOptions& options) {
  const Scan& kind = scans.at(std::ranges::find(scans, name, &Scan::name) - scans.begin());
  const DType dtype =
      options.dtype.value_or(is_float(x.dtype()) ? x.dtype() : kind.from_integers.value_or(x.dtype()));
  Array result{axis ? x.shape() : Ints{size_of(x.shape())}, dtype, as_operand(x, dtype, x.shape())};

  Ints others = result.shape.empty() ? Ints{1} : result.shape;
  const Ints strides = dense_strides(others);
  const std::size_t at = axis_position(axis.value_or(0), std::ssize(others));
  const Ints line = offsets({std::exchange(others[at], 1)}, {strides[at]});
  for (const std::int64_t first : offsets(others, strides))
    kind.run(result.elements, first, line, computed_in(dtype));

  return {std::move(result),
          {fmt::format("{} axis {}", name, axis ? std::to_string(*axis) : "none"),
           {x},
           [&kind, axis, options](const Tensors& t, sn::Device) { return kind.call(t[0], axis, options); }}};
}

}  // namespace test
