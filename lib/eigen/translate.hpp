// Turns recorded Eigen operations into sinter's operators, keeping Eigen's meaning where the two differ.
#pragma once

#include <sinter/detail/eigen/recording.hpp>

#include <vector>

namespace sinter::lib::eigen {

using detail::eigen::Id;
using detail::eigen::Op;
using detail::eigen::Operation;

// A coefficient-wise operation, whose operands broadcast.
Tensor pointwise(const Operation& operation, std::span<const Tensor> operands);

// Sums products over pairs of axes. The result has the other axes of `a`, and then those of `b`.
Tensor contract(const Tensor& a, const Tensor& b, const Dims& pairs);

// Whether `rearrange` takes it.
bool rearranges(Op op);
// A strided view of `x` wherever strides can express the operation.
Tensor rearrange(const Operation& operation, const Tensor& x);

class Translation {
 public:
  // `leaves` has the tensor to use for each input and number, at its position.
  Translation(std::span<const Operation> operations, std::vector<Tensor> leaves, Device device);

  Tensor value_of(Id id);
  void assign(Id target, Id value);

 private:
  Tensor translate(Id id);
  void write(Id target, const Tensor& value);

  std::span<const Operation> operations_;
  std::vector<Tensor> leaves_;
  Device device_;
  // Whether Eigen might compute only some of an operation's elements.
  std::vector<bool> is_skipped_;
  std::vector<std::optional<Tensor>> values_;
};

}  // namespace sinter::lib::eigen
