// The few kinds of node that every operator is built from.
//
// Each takes the name of the public operation, for its errors, and checks what is common to all: that the
// handles hold tensors, that shapes broadcast and stay within the limits, and that devices agree. Dtypes and
// axes are for the caller to check.
#pragma once

#include "ir/combiner.hpp"
#include "ir/graph.hpp"
#include "ir/op.hpp"
#include "ir/scalar.hpp"

#include <sinter/tensor.hpp>

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

namespace sinter::lib {

using Name = std::string_view;

// Whether this is a number, or arithmetic on nothing but numbers. Its dtype is bool, int64 or float64 (or
// whatever `convert` made of that), it has no axes, and it lies on no device.
bool is_weak(const Tensor& x);

// The value of a weak scalar, if it is known while the graph is built. A jit function's argument is not.
std::optional<ir::Scalar> literal_of(const Tensor& x);

// A weak scalar of exactly this dtype.
Tensor literal(ir::Scalar value);

// `op` of the operands, broadcast together. They must suit the operator's type rule, where a narrow float
// counts as float32: float16 * float32 may be asked to give float16, which is rounded only when stored or
// quantized. The result is weak if all operands are, and is laid out in their memory order. Integer
// division, shifts, pow and casts are defined for all values, as the public operators promise.
Tensor map(Name name, ir::Op op, DType result, std::initializer_list<Tensor> operands);

// The same for any node that works element by element. Its extents and operands are still to be filled in.
Tensor map(Name name, ir::Node what, std::span<const Tensor> operands);
Shape common_shape(Name name, std::span<const Tensor> operands);

// `x` as another dtype, for promotion: narrow floats are not rounded on either side, a weak scalar stays
// weak, and a literal is converted at once. It is `x` itself if that has the dtype already.
Tensor convert(const Tensor& x, DType dtype);

enum class Order : std::uint8_t { like_source, row_major };

// A new dense tensor, never weak, with the values of `x`. If `x` lies on no device it is put on `device`,
// when one is given.
Tensor copy(Name name, const Tensor& x, Order order, std::optional<Device> device = {});

// An alias of `x`'s memory whose first element is `offset` elements from that of `x`. It must stay within
// the elements that `x` reaches. `x` must not be weak.
Tensor view(Name name, const Tensor& x, const Shape& shape, const Strides& strides, std::int64_t offset = 0);

// `x` broadcast to the shape, after losing any leading axes of extent 1 that it has beyond those.
Tensor stretch(Name name, const Tensor& x, const Shape& shape);

// `x`, which looks like a view of something but is a copy, marked so that assigning into it is an error.
Tensor rearranged(const Tensor& x);

// The pieces end to end. They have one dtype, and one shape but for `axis`; they may be empty.
Tensor join(Name name, std::span<const Tensor> pieces, int axis);

// Reduces the axes, which are distinct and ascending, leaving each with extent 1 if `keepdims`. The result
// has the dtype of `x`, except that argmin and argmax give int64. `any` and `all` take bool and the others
// do not. `moments` takes floats, and gives the sum of squared deviations from the mean. Reducing no
// elements gives the identity, so is for the caller to refuse where there is none.
Tensor reduce(Name name, ir::Combiner combiner, const Tensor& x, const Dims& axes, bool keepdims);

// NumPy's product, row-major, of operands whose shapes suit one. All three dtypes compute in the same type,
// which is not bool.
Tensor matmul(Name name, DType result, const Tensor& a, const Tensor& b);

// The running `combiner` along an axis, in the dtype of `x`. It is a simple one, or `logsumexp` of floats.
Tensor scan(Name name, ir::Combiner combiner, const Tensor& x, int axis);

Tensor no_elements(DType dtype, std::optional<Device> device, const Shape& shape);

// 0, 1, ... count - 1, as int64.
Tensor iota(Name name, std::int64_t count, Device device);

}  // namespace sinter::lib
