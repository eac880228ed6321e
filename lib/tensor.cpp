// The Tensor handle.
#include "lib/context_impl.hpp"
#include "lib/node_builder.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"
#include "lib/primitives.hpp"
#include "lib/trace.hpp"

#include <sinter/create.hpp>
#include <sinter/export.hpp>

#include <fmt/format.h>

namespace sinter {

using detail::TensorImpl;
using lib::impl_of;

TensorImpl* Tensor::weak(bool value) {
  return lib::literal_tensor(ir::Scalar::of_int(DType::bool_, value ? 1 : 0)).leak();
}
TensorImpl* Tensor::weak(std::int64_t value) {
  return lib::literal_tensor(ir::Scalar::of_int(DType::int64, value)).leak();
}
TensorImpl* Tensor::weak(double value) {
  return lib::literal_tensor(ir::Scalar::of_float(DType::float64, value)).leak();
}

Tensor::Tensor(const Tensor& other) noexcept : impl_(lib::Ref<TensorImpl>::share(other.impl_).leak()) {}

void Tensor::release() noexcept { lib::Ref<TensorImpl>::adopt(impl_); }

const Shape& Tensor::shape() const { return impl_of("shape", *this).shape; }
std::int64_t Tensor::shape(Integer axis) const {
  return shape()[lib::check_axis("shape", axis, shape().size())];
}
const Strides& Tensor::strides() const { return impl_of("strides", *this).strides; }
std::int64_t Tensor::ndim() const { return std::ssize(shape()); }
std::int64_t Tensor::size() const { return impl_of("size", *this).size(); }
DType Tensor::dtype() const { return impl_of("dtype", *this).dtype(); }

Device Tensor::device() const {
  const lib::Storage& storage = impl_of("device", *this).storage();
  return storage.is_ready() ? storage.memory().device : storage.device.value_or(Device::cpu());
}

Tensor Tensor::to(Device device) const {
  TensorImpl& self = impl_of("to", *this);
  if (!self.storage().device)
    return lib::copy("to", lib::ordinary("to", *this), lib::Order::like_source, device);
  if (self.storage().device == device) return *this;
  lib::with_values("to", self);
  if (self.size() == 0) return empty(self.shape, self.dtype(), device);
  if (!lib::is_dense(self.shape, self.strides) || self.reach().begin != self.offset)
    return lib::copy("to", *this, lib::Order::like_source).to(device);

  lib::current_context().queue(device);
  auto [source, offset] = lib::operand_of("to", self);
  if (source->trace != lib::untraced)
    throw DeviceError(
        fmt::format("to: a jit function runs on one device, so move the tensor to {} before the call",
                    to_string(device)));
  return lib::wrap(lib::lazy_tensor(lib::Expression::transfer(std::move(source), offset, self.size(), device),
                                    self.shape, self.strides));
}

Tensor size(const Tensor& x, Integer axis) { return x.shape(axis); }

}  // namespace sinter
