// Explicit changes of dtype. Unlike promotion they always round, and never give a weak scalar or an alias.
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/error.hpp>

#include <fmt/format.h>

namespace sinter {

Tensor astype(const Tensor& x, DType dtype) {
  ir::check_dtype("astype", dtype);
  const Tensor result = lib::cast("astype", x, dtype);
  const bool is_new = x.dtype() != dtype && !lib::is_weak(x);
  return is_new ? result : lib::copy("astype", result, lib::Order::like_source);
}

Tensor bitcast(const Tensor& x, DType dtype) {
  ir::check_dtype("bitcast", dtype);
  const Tensor source = lib::ordinary("bitcast", x);
  const DType from = source.dtype();
  if (ir::bytes_of(from) != ir::bytes_of(dtype))
    throw DTypeError(fmt::format("bitcast: the sizes must match, but {} has {} bits and {} has {}",
                                 to_string(from), ir::bits_of(from), to_string(dtype), ir::bits_of(dtype)));
  return lib::map("bitcast", ir::Op::bitcast, dtype, {lib::quantize("bitcast", source)});
}

}  // namespace sinter
