// The reference evaluator's matrix products, and its 8-bit floats.
#include "test/support/expr.hpp"
#include "test/support/minifloats.hpp"

namespace test {

Expr through_float8(const Expr& x, DType format) {
  const Minifloat& table = minifloat(format);
  const auto rounded = [&](Real value) { return table.value(table.code(static_cast<double>(value))); };
  Array array = astype(x, float32).array();
  for (Range& element : array.elements) {
    const Range ends{rounded(element.low), rounded(element.high)};
    element = element.is_exact()                                              ? Range::exactly(ends.low)
              : !element.is_anything() && std::isfinite(ends.low + ends.high) ? ends
                                                                              : Range::anything();
  }
  return {array, {sn::to_string(format), {x}, [format](const Tensors& t, sn::Device) {
                    return sn::astype(sn::astype(sn::astype(t[0], float32), format), float32);
                  }}};
}

Expr matmul(const Expr& a, const Expr& b) {
  const DType dtype = a.dtype();
  const auto spread = [&](const Expr& x, std::int64_t from_end) {
    Ints shape = x.shape();
    shape.insert(shape.end() - from_end, 1);
    return reshape(astype(astype(x, dtype), computed_in(dtype)), shape);
  };
  Array sums = astype(reduce("sum", spread(a, 0) * spread(b, 2), {-2}), computed_in(dtype)).array();
  sums.dtype = dtype;
  return {sums, {"matmul", {a, b}, [](const Tensors& t, sn::Device) { return sn::matmul(t[0], t[1]); }}};
}

Expr scaled_matmul(const Expr& a, const Expr& b, std::array<DType, 2> formats) {
  const Expr left = through_float8(a, formats[0]), right = through_float8(b, formats[1]);
  return {(matmul(left, right) * 0.5).array(),
          {"scaled_matmul", {left, right}, [formats](const Tensors& t, sn::Device) {
             return sn::scaled_matmul({sn::astype(t[0], formats[0]), 2.0},
                                      {sn::astype(t[1], formats[1]), 0.25});
           }}};
}

}  // namespace test
