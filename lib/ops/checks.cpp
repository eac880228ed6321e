#include "lib/ops/checks.hpp"

#include "ir/float8.hpp"
#include "lib/layout.hpp"
#include "lib/tensor_impl.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace sinter::lib {

void check_tensor(Name name, const Tensor& x) { impl_of(name, x); }

void check_computable(Name name, DType dtype) {
  if (ir::is_float8(dtype))
    throw DTypeError(fmt::format("{}: {} is only for storage, and has no arithmetic; convert with astype",
                                 name, to_string(dtype)));
}

void check_floating(Name name, DType dtype) {
  check_computable(name, dtype);
  if (!ir::is_float(dtype))
    throw DTypeError(
        fmt::format("{}: needs a floating-point dtype, not {}; convert with astype", name, to_string(dtype)));
}

Dims check_axes(Name name, const Dims& axes, std::size_t rank) {
  Dims checked;
  for (const std::int64_t given : axes) {
    const int axis = check_axis(name, given, rank);
    if (std::ranges::count(checked, axis) != 0)
      throw ShapeError(fmt::format("{}: axes {} repeat axis {} of a tensor of rank {}", name, to_string(axes),
                                   axis, rank));
    checked.push_back(axis);
  }
  return checked;
}

Dims chosen_axes(Name name, const Axes& axes, std::size_t rank) {
  Dims chosen(rank, 0);
  if (const std::optional<Dims>& listed = axes.listed()) {
    chosen = check_axes(name, *listed, rank);
    std::ranges::sort(chosen);
  } else {
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  return chosen;
}

Dims reduced_axes(Name name, const Axes& axes, std::size_t rank) {
  if (rank == 0 && (axes.listed() == Dims{0} || axes.listed() == Dims{-1})) return {};
  return chosen_axes(name, axes, rank);
}

}  // namespace sinter::lib
