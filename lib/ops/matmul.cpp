#include "lib/ops/matmul.hpp"

#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/matmul.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace sinter {

void lib::check_product(Name name, const Shape& a, const Shape& b) {
  const auto refuse = [&](std::string_view why) {
    throw ShapeError(
        fmt::format("{}: shapes {} and {} cannot be multiplied: {}", name, to_string(a), to_string(b), why));
  };
  if (a.empty() || b.empty()) refuse("each needs at least one axis");
  const std::int64_t depth = b[b.size() - std::min<std::size_t>(b.size(), 2)];
  if (a.back() != depth) refuse(fmt::format("the inner extents {} and {} differ", a.back(), depth));
  for (std::size_t from_end = 3; from_end <= std::min(a.size(), b.size()); ++from_end) {
    const std::int64_t p = a[a.size() - from_end], q = b[b.size() - from_end];
    if (p != q && p != 1 && q != 1)
      refuse(fmt::format("the batch extents {} and {} differ and neither is 1", p, q));
  }
}

Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options) {
  lib::check_tensor("matmul", a);
  lib::check_tensor("matmul", b);
  lib::check_product("matmul", a.shape(), b.shape());
  const auto refuse = [&](std::string_view why) {
    throw DTypeError(fmt::format("matmul: the operands are {} {} and {} {}, but {}", to_string(a.dtype()),
                                 to_string(a.shape()), to_string(b.dtype()), to_string(b.shape()), why));
  };
  const DType dtype = a.dtype();
  if (b.dtype() != dtype) refuse("must have one dtype; convert one with astype()");
  if (dtype == DType::bool_) refuse("must be numbers; convert them with astype()");
  if (ir::is_float(dtype) && ir::bytes_of(dtype) == 1) refuse("8-bit floats go to scaled_matmul()");
  return lib::as_requested(
      "matmul", lib::matmul("matmul", options.dtype ? ir::compute_type(dtype) : dtype, a, b), options.dtype);
}

}  // namespace sinter
