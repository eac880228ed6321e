// The reference evaluator's reductions, and the functions composed from them.
#include "test/support/expr.hpp"
#include "test/support/folds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace test {
namespace {

sn::Axes listed(const Ints& axes, const sn::Tensor& x) {
  Ints all(x.ndim());
  std::iota(all.begin(), all.end(), 0);
  return axes.empty() ? all : axes;
}

Range mean_of(Row row, DType t, double) { return fed(Sum(t), row).mean(); }

Range variance_of(Row row, DType t, double ddof) {
  const auto count = static_cast<Real>(row.size());
  Real total = 0;
  Real width = 0;
  for (const Range& x : row) {
    total += x.low;
    width = std::max(width, x.high - x.low);
  }
  if (row.empty() || !std::isfinite(total)) return Range::exactly(nan);
  const Real mean = total / count;
  Real squares = 0;
  for (const Range& x : row) squares += (x.low - mean) * (x.low - mean);
  if (squares + mean * mean > format_of(t).highest / 16) return Range::anything();

  // Rounding the running mean moves each deviation by a few of its ulps.
  const bool constant =
      width == 0 && std::ranges::all_of(row, [&](const Range& x) { return x.low == row[0].low; });
  const Real shift =
      width + 8 * format_of(t).epsilon * std::abs(mean) + std::sqrt(format_of(t).smallest_normal);
  const Range spread =
      constant ? Range() : widen(Range::exactly(std::sqrt(squares / count)), sum_error(row.size(), t), shift);
  const auto variance = [&](Real s) {
    return Range::exactly(s * s * count / std::max<Real>(count - ddof, 0));
  };
  return hull(variance(std::max<Real>(spread.low, 0)), variance(spread.high));
}

Range deviation_of(Row row, DType t, double ddof) {
  const Range variance = variance_of(row, t, ddof);
  if (variance.is_anything()) return variance;
  return widen({std::sqrt(variance.low), std::sqrt(variance.high)}, format_of(t).epsilon, 0);
}

template <int direction>
std::size_t first_extreme(Row row) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (std::isnan(row[i].low)) return i;
    if (oriented<direction>(row[i]).low > oriented<direction>(row[best]).low) best = i;
  }
  return best;
}

template <int direction>
Range position_of(Row row, DType, double) {
  const std::size_t best = first_extreme<direction>(row);
  const Real bar = oriented<direction>(row[best]).low;
  for (std::size_t i = 0; i < row.size(); ++i) {
    const Real rival = oriented<direction>(row[i]).high;
    if ((i < best && rival >= bar) || (i > best && rival > bar)) return Range::anything();
  }
  return Range::exactly(best);
}

Range any_of(Row row, DType, double) {
  return Range::exactly(std::ranges::any_of(row, [](const Range& x) { return x.low != 0; }));
}
Range all_of(Row row, DType, double) {
  return Range::exactly(std::ranges::all_of(row, [](const Range& x) { return x.low != 0; }));
}

enum class Rule : std::uint8_t { widens, floating, to_float, keeps, position, logical };

struct Reduction {
  std::string_view name;
  Rule rule;
  Range (*value)(Row row, DType t, double ddof);
  sn::Tensor (*call)(const sn::Tensor&, const sn::Axes&, const sn::VarianceOptions&);
};

template <auto function>
sn::Tensor without_ddof(const sn::Tensor& x, const sn::Axes& axes, const sn::VarianceOptions& options) {
  return function(x, axes, {options.keepdims, options.dtype});
}

template <auto function>
Range ignoring_ddof(Row row, DType t, double) {
  return function(row, t);
}

const std::vector<Reduction> reductions{
    {"sum", Rule::widens, ignoring_ddof<folded<Sum>>, without_ddof<sn::sum>},
    {"prod", Rule::widens, ignoring_ddof<folded<Product>>, without_ddof<sn::prod>},
    {"mean", Rule::floating, mean_of, without_ddof<sn::mean>},
    {"var", Rule::floating, variance_of, sn::var},
    {"std", Rule::floating, deviation_of, sn::std},
    {"logsumexp", Rule::to_float, ignoring_ddof<folded<LogSumExp>>, without_ddof<sn::logsumexp>},
    {"min", Rule::keeps, ignoring_ddof<folded<Extreme<-1>>>, without_ddof<sn::min>},
    {"max", Rule::keeps, ignoring_ddof<folded<Extreme<1>>>, without_ddof<sn::max>},
    {"argmin", Rule::position, position_of<-1>, without_ddof<sn::argmin>},
    {"argmax", Rule::position, position_of<1>, without_ddof<sn::argmax>},
    {"any", Rule::logical, any_of, without_ddof<sn::any>},
    {"all", Rule::logical, all_of, without_ddof<sn::all>},
};

DType element_type(Rule rule, DType dtype, std::optional<DType> wanted) {
  switch (rule) {
    case Rule::widens: return wanted.value_or(is_float(dtype) ? dtype : int64);
    case Rule::floating:
    case Rule::to_float: return wanted.value_or(is_float(dtype) ? dtype : float32);
    case Rule::logical: return bool_;
    default: return dtype;
  }
}

// `value` was composed in the type that `operands[0]` computes in. Another formula may round a little more.
template <class Build>
Expr composed(const std::string& name, const Ints& axes, const Expr& value, const Exprs& operands,
              const Build& build) {
  Array array = value.array();
  const Format& format = format_of(array.dtype);
  for (Range& x : array.elements) x = fit(widen(x, 4 * format.epsilon, format.smallest_normal), array.dtype);
  array.dtype = operands[0].dtype();
  return {array, {name + " " + sn::to_string(axes), operands, [=](const Tensors& t, sn::Device) {
                    return build(t);
                  }}};
}

// Where it is rounded once, a product that would overflow may be brought back by what is added.
Expr multiply_add(const Expr& x, const Expr& factor, const Expr& term) {
  const Expr product = x * factor;
  Array sum = (product + term).array();
  const auto factors = as_operand(factor, sum.dtype, sum.shape),
             terms = as_operand(term, sum.dtype, sum.shape);
  for (std::size_t k = 0; k < sum.elements.size(); ++k) {
    const Range& own = product.array().elements[k];
    const bool is_opposed = (own.high == inf && terms[k].low < 0) || (own.low == -inf && terms[k].high > 0);
    if (is_opposed && std::isfinite(factors[k].low)) sum.elements[k] = Range::anything();
  }
  return {std::move(sum), {"multiply_add", {x, factor, term}, [](const Tensors& t, sn::Device) {
                             return t[0] * t[1] + t[2];
                           }}};
}

Expr computed(const Expr& x) { return astype(x, computed_in(x.dtype())); }

Expr below_max(const Expr& x, const Ints& axes) {
  return computed(x) - reduce("max", computed(x), axes, sn::keepdims);
}

}  // namespace

std::vector<std::string_view> reduction_names(DType dtype) {
  std::vector<std::string_view> names;
  for (const Reduction& reduction : reductions)
    if (is_float(dtype) || reduction.rule != Rule::floating) names.push_back(reduction.name);
  return names;
}

Expr reduce(std::string_view name, const Expr& x, const Ints& axes, const sn::VarianceOptions& options) {
  const Reduction& reduction =
      reductions.at(std::ranges::find(reductions, name, &Reduction::name) - reductions.begin());
  const DType seen = element_type(reduction.rule, x.dtype(), options.dtype);
  Array result{{}, reduction.rule == Rule::position ? int64 : seen, {}};

  // Move the reduced axes to the end, so that each result has a row of its own.
  Ints order;
  Ints reduced;
  std::int64_t length = 1;
  for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
    const bool is_reduced =
        axes.empty() || std::ranges::count(axes, axis) + std::ranges::count(axes, axis - x.ndim()) > 0;
    (is_reduced ? reduced : order).push_back(axis);
    if (is_reduced) length *= x.shape()[axis];
    if (!is_reduced || options.keepdims) result.shape.push_back(is_reduced ? 1 : x.shape()[axis]);
  }
  order.insert(order.end(), reduced.begin(), reduced.end());
  const Expr rows = std::ranges::is_sorted(order) ? x : transpose(x, order);
  const std::vector<Range> elements = as_operand(rows, seen, rows.shape());

  for (std::int64_t i = 0; i < size_of(result.shape); ++i) {
    const Row row = Row(elements).subspan(i * length, length);
    const bool unknown = std::ranges::any_of(row, &Range::is_anything);
    const Range value = unknown ? Range::anything() : reduction.value(row, computed_in(seen), options.ddof);
    result.elements.push_back(fit(value, computed_in(result.dtype)));
  }
  const Recipe recipe{fmt::format("{} {} ddof {}", name, sn::to_string(axes), options.ddof),
                      {x},
                      [&reduction, axes, options](const Tensors& t, sn::Device) {
                        return reduction.call(t[0], listed_or_all(axes), options);
                      }};
  const Expr own(result, recipe);
  return options.dtype.value_or(own.dtype()) == own.dtype()
             ? own
             : Expr(astype(own, *options.dtype).array(), recipe);
}

Expr softmax(const Expr& x, const Ints& axes) {
  const Expr e = exp(below_max(x, axes));
  return composed("softmax", axes, e / reduce("sum", e, axes, sn::keepdims), {x},
                  [axes](const Tensors& t) { return sn::softmax(t[0], listed(axes, t[0])); });
}

Expr log_softmax(const Expr& x, const Ints& axes) {
  const Expr shifted = below_max(x, axes);
  return composed("log_softmax", axes, shifted - reduce("logsumexp", shifted, axes, sn::keepdims), {x},
                  [axes](const Tensors& t) { return sn::log_softmax(t[0], listed(axes, t[0])); });
}

Expr layer_norm(const Expr& x, const Ints& axes, const Expr& weight, const Expr& bias) {
  const Expr wide = computed(x);
  // A running mean is off by a few ulps of the elements, even where their sum is exact.
  const Expr blurred = composed("", axes, wide, {wide}, [](const Tensors& t) { return t[0]; });
  const Expr centred = wide - reduce("mean", blurred, axes, sn::keepdims);
  const Expr scale = map("rsqrt", {reduce("var", wide, axes, sn::keepdims) + 1e-5});
  return composed("layer_norm", axes, multiply_add(centred * scale, computed(weight), computed(bias)),
                  {x, weight, bias}, [axes](const Tensors& t) {
                    return sn::layer_norm(t[0], listed(axes, t[0]), {.weight = t[1], .bias = t[2]});
                  });
}

Expr rms_norm(const Expr& x, const Ints& axes, const Expr& weight) {
  const Expr wide = computed(x);
  const auto epsilon = static_cast<double>(format_of(wide.dtype()).epsilon);
  const Expr scale = map("rsqrt", {reduce("mean", wide * wide, axes, sn::keepdims) + epsilon});
  return composed("rms_norm", axes, wide * scale * computed(weight), {x, weight}, [axes](const Tensors& t) {
    return sn::rms_norm(t[0], listed(axes, t[0]), {.weight = t[1]});
  });
}

}  // namespace test
