// Collects the operands of one expression, in the tensors' own axis order, and makes it in memory order.
#pragma once

#include "lib/tensor_impl.hpp"

#include <vector>

namespace sinter::lib {

struct Operand {
  Ref<Expression> expression;
  std::int64_t offset;
};

// The value of a tensor's storage, and where in it the tensor starts. A captured tensor gives its stand-in's.
Operand operand_of(Name name, TensorImpl& tensor);

// Whether the tensor has each element of that value once, and starts with the first.
bool is_whole_storage(Name name, TensorImpl& tensor);

// The same elements as another expression.
Ref<Expression> copy_of(Ref<Expression> source);
// The array `old` with all its elements overwritten, in place, by those of `source`.
Ref<Expression> overwrite(Ref<Expression> old, Ref<Expression> source);

class NodeBuilder {
 public:
  explicit NodeBuilder(Name name) : name_(name) {}

  // A tensor with no elements only has its device checked.
  void read(const Tensor& tensor, Strides strides);
  void read(Operand operand, Strides strides);
  // Throws DeviceError if the device is not there.
  void place_on(Device device);

  std::optional<Device> device() const { return device_; }
  Dims memory_order(const Shape& shape) const { return lib::memory_order(shape, strides_); }

  // Fills in the node's extents and operands, with the axes in this order.
  Ref<Expression> build(ir::Node node, const Shape& shape, const Dims& order);

 private:
  void agree_on(std::optional<Device> device);

  Name name_;
  std::optional<Device> device_;
  Expression::Operands operands_;
  std::vector<Strides> strides_;
  Dims offsets_;
};

}  // namespace sinter::lib
