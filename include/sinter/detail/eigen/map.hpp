// Views of a sinter::Tensor as an Eigen type.
#pragma once

#include <sinter/detail/eigen/walk.hpp>

namespace sinter::detail::eigen {

template <Dense Type, class Stride>
auto map_of(const Tensor& tensor) {
  const bool is_flat = Type::IsVectorAtCompileTime && tensor.ndim() == 1;
  if (is_flat) {
    check_mappable(tensor, result_of<Type>, Extents<1>{Type::SizeAtCompileTime});
  } else {
    check_mappable(tensor, result_of<Type>, Extents<2>{Type::RowsAtCompileTime, Type::ColsAtCompileTime});
  }
  // A vector's elements lie along its inner axis.
  constexpr int inner_axis = Type::IsRowMajor ? 1 : 0;
  const std::size_t along = is_flat ? 0 : inner_axis;
  Extents<2> shape{1, 1};
  shape[inner_axis] = tensor.shape()[along];
  if (!is_flat) shape[1 - inner_axis] = tensor.shape()[1 - along];

  constexpr int fixed_outer = Stride::OuterStrideAtCompileTime,
                fixed_inner = Stride::InnerStrideAtCompileTime;
  const std::int64_t inner = fixed_inner == Eigen::Dynamic ? tensor.strides()[along] : fixed_inner;
  const std::int64_t outer =
      fixed_outer == Eigen::Dynamic ? tensor.strides()[is_flat ? 0 : 1 - along] : fixed_outer;
  const auto* const data = static_cast<const ScalarOf<Type>*>(tensor.data());
  const Eigen::Map<const Type, Eigen::Unaligned, Eigen::Stride<fixed_outer, fixed_inner>> map(
      data, shape[0], shape[1], {outer, inner});
  if (is_flat) {
    check_strides(tensor, Extents<1>{map.innerStride()});
  } else {
    check_strides(tensor, Extents<2>{map.rowStride(), map.colStride()});
  }
  return map;
}

template <TensorLike Type, class Stride>
auto map_of(const Tensor& tensor) {
  Extents<rank_of<Type>> wanted;
  wanted.fill(-1);
  if constexpr (has_fixed_size<Type>()) wanted = extents_from<rank_of<Type>>(typename Type::Dimensions());
  check_mappable(tensor, result_of<Type>, wanted);
  const auto shape = extents_from<rank_of<Type>>(tensor.shape());
  check_strides(tensor, dense_strides<Type>(shape));
  return tensor_map<const Plain<Type>>(static_cast<const ScalarOf<Type>*>(tensor.data()), shape);
}

}  // namespace sinter::detail::eigen
