// Activations and normalisations. Each widens its input once, and converts back at its end.
#include "lib/layout.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"
#include "lib/ops/rows.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/nn.hpp>

#include <fmt/format.h>

#include <limits>
#include <numbers>

namespace sinter {
namespace {

using ir::Combiner;
using ir::Op;
using lib::Name;

template <class Formula>
Tensor on_floats(Name name, const Tensor& x, const Formula& formula) {
  lib::check_tensor(name, x);
  lib::check_floating(name, x.dtype());
  return lib::convert(formula(lib::widen(x, x.dtype())), x.dtype());
}

template <class Formula>
Tensor on_rows(Name name, const Tensor& x, const Axes& axes, const Formula& formula) {
  // To a reduction `{}` means all axes, but here it would be taken for the default.
  if (!axes.listed()) throw ShapeError(fmt::format("{}: the axes must be listed; the last one is -1", name));
  return on_floats(name, lib::ordinary(name, x),
                   [&](const Tensor& wide) { return formula(wide, lib::Rows(name, wide, axes)); });
}

Tensor exact_gelu(const Tensor& x) { return 0.5 * x * (1 + erf(x * (std::numbers::sqrt2 / 2))); }

// x (1 + tanh u) / 2 is x / (1 + exp(-2u)), which costs less and does not cancel for negative x.
Tensor tanh_gelu(const Tensor& x) {
  constexpr double linear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double cubic = 0.044715 * linear;
  const DType dtype = x.dtype();
  const Tensor slope =
      lib::map("gelu", Op::mad, dtype, {x * x, lib::convert(cubic, dtype), lib::convert(linear, dtype)});
  return x / (1 + exp(x * slope));
}

Tensor scale_and_shift(Name name, const Tensor& x, const NormOptions& options) {
  const DType dtype = x.dtype();
  const auto parameter = [&](const Tensor& given) {
    lib::check_tensor(name, given);
    lib::check_computable(name, given.dtype());
    lib::broadcast_strides(name, given.shape(), given.strides(), x.shape());
    return lib::operand(given, dtype);
  };
  if (options.weight && options.bias)
    return lib::map(name, Op::mad, dtype, {x, parameter(*options.weight), parameter(*options.bias)});
  if (options.weight) return lib::map(name, Op::mul, dtype, {x, parameter(*options.weight)});
  if (options.bias) return lib::map(name, Op::add, dtype, {x, parameter(*options.bias)});
  return x;
}

Tensor unit_rms(const Tensor& x, const lib::Rows& rows, double eps) {
  return x * rsqrt(rows.mean(x * x) + eps);
}

double machine_epsilon(DType dtype) {
  return dtype == DType::float64 ? std::numeric_limits<double>::epsilon()
                                 : std::numeric_limits<float>::epsilon();
}

}  // namespace

Tensor relu(const Tensor& x) {
  lib::check_tensor("relu", x);
  lib::check_computable("relu", x.dtype());
  // `false` is the zero that promotes nothing.
  return maximum(x, false);
}

Tensor sigmoid(const Tensor& x) {
  const DType dtype = lib::promote_to_float("sigmoid", {x});
  return lib::convert(1 / (1 + exp(-lib::widen(x, dtype))), dtype);
}

Tensor silu(const Tensor& x) {
  return on_floats("silu", x, [](const Tensor& wide) { return wide / (1 + exp(-wide)); });
}

Tensor softplus(const Tensor& x) {
  return on_floats("softplus", x, [](const Tensor& wide) { return relu(wide) + log1p(exp(-abs(wide))); });
}

Tensor gelu(const Tensor& x, const GeluOptions& options) {
  switch (options.approximate) {
    case Approximation::none: return on_floats("gelu", x, exact_gelu);
    case Approximation::tanh: return on_floats("gelu", x, tanh_gelu);
  }
  throw ValueError(
      fmt::format("gelu: {} is not a value of Approximation", static_cast<int>(options.approximate)));
}

Tensor softmax(const Tensor& x, const Axes& axes) {
  return on_rows("softmax", x, axes, [](const Tensor& wide, const lib::Rows& rows) {
    const Tensor weights = exp(wide - rows.reduce(Combiner::max, wide));
    return weights * (1 / rows.reduce(Combiner::sum, weights));
  });
}

Tensor log_softmax(const Tensor& x, const Axes& axes) {
  return on_rows("log_softmax", x, axes, [](const Tensor& wide, const lib::Rows& rows) {
    const Tensor shifted = wide - rows.reduce(Combiner::max, wide);
    return shifted - log(rows.reduce(Combiner::sum, exp(shifted)));
  });
}

Tensor layer_norm(const Tensor& x, const Axes& axes, const NormOptions& options) {
  return on_rows("layer_norm", x, axes, [&](const Tensor& wide, const lib::Rows& rows) {
    const Tensor deviations = wide - rows.mean(wide);
    return scale_and_shift("layer_norm", unit_rms(deviations, rows, options.eps.value_or(1e-5)), options);
  });
}

Tensor rms_norm(const Tensor& x, const Axes& axes, const NormOptions& options) {
  return on_rows("rms_norm", x, axes, [&](const Tensor& wide, const lib::Rows& rows) {
    const double eps = options.eps.value_or(machine_epsilon(wide.dtype()));
    return scale_and_shift("rms_norm", unit_rms(wide, rows, eps), options);
  });
}

}  // namespace sinter
