// Bringing a tensor's values to the host. It takes no CPU kernel, so it works without LLVM.
#include "lib/context_impl.hpp"
#include "lib/evaluate.hpp"
#include "lib/primitives.hpp"
#include "lib/trace.hpp"

#include <fmt/format.h>

namespace sinter {
namespace {

using detail::TensorImpl;

constexpr lib::Name name = "reading a tensor";

TensorImpl& evaluated(const Tensor& tensor) {
  TensorImpl& impl = lib::impl_of(name, tensor);
  lib::Trace::check_unwritten(name, impl.storage());
  lib::evaluate(name, impl.storage());
  return impl;
}

// A sparse view is better compacted first, if it lies on a GPU or nothing else can see the rest of its base.
bool wants_compacting(TensorImpl& tensor) {
  const lib::Storage& storage = tensor.storage();
  if (lib::Trace::current() != nullptr) return false;
  if (!storage.is_ready()) return tensor.size() < storage.elements / 2 && !tensor.owner().is_shared();
  return storage.memory().device != Device::cpu() && tensor.size() < tensor.reach().size() / 8 - (1 << 16);
}

void convert(const std::byte* from, DType dtype, std::byte* to, DType as) {
  const ir::Scalar value = ir::Scalar::load(dtype, from);
  const ir::Scalar result = value.cast(as);
  // 2^63 saturates to the highest int64, which as a double is 2^63 again.
  const bool lost = !ir::is_float(as) && (result.as_float() != value.as_float() ||
                                          (ir::is_float(dtype) && value.as_float() >= 0x1p63));
  if (lost)
    throw ValueError(fmt::format(
        "{}: {} has a fraction or is out of range, so does not fit in {}; convert the tensor with astype",
        name, to_string(value), to_string(as)));
  result.store(to);
}

void gather(TensorImpl& tensor, const std::byte* first, std::byte* to, DType as) {
  const DType dtype = tensor.dtype();
  Dims position(tensor.shape.size(), 0);
  std::int64_t offset = 0;
  for (std::int64_t left = tensor.size(); left > 0; --left, to += ir::bytes_of(as)) {
    convert(first + offset * ir::bytes_of(dtype), dtype, to, as);
    for (std::size_t axis = position.size(); axis-- > 0;) {
      if (++position[axis] < tensor.shape[axis]) {
        offset += tensor.strides[axis];
        break;
      }
      offset -= (std::exchange(position[axis], 0) - 1) * tensor.strides[axis];
    }
  }
}

}  // namespace

void Tensor::require_one_element() const {
  if (size() != 1)
    throw ShapeError(
        fmt::format("item: the tensor must have one element, but its shape is {}", to_string(shape())));
}

const void* Tensor::address(DType expected) const {
  if (dtype() != expected)
    throw DTypeError(
        fmt::format("data: the tensor holds {}, not {}", to_string(dtype()), to_string(expected)));
  if (lib::with_values(name, *this).size() == 0) return nullptr;
  lib::announce(evaluated(*this).storage().memory(), runtime::Use::read);
  return impl_->address(impl_->offset);
}

void Tensor::read(DType as, void* container, void* (*make_room)(void*, std::size_t)) const {
  if (lib::with_values(name, *this).size() == 0) return;
  if (wants_compacting(*impl_))
    return lib::copy(name, *this, lib::Order::row_major).read(as, container, make_room);

  TensorImpl& tensor = evaluated(*this);
  const std::int64_t bytes = lib::byte_size(size(), as);
  std::byte* to = nullptr;
  try {
    to = static_cast<std::byte*>(make_room(container, size()));
  } catch (const std::bad_alloc&) {
    throw MemoryError(fmt::format("{}: out of memory for {} bytes on the host", name, bytes));
  }
  if (as == dtype() && as != DType::bool_ && lib::is_row_major(shape(), strides()))
    return lib::copy_bytes(lib::host_memory(to), tensor.memory_at(tensor.offset), bytes);
  if (device() == Device::cpu()) return gather(tensor, tensor.address(tensor.offset), to, as);

  const lib::Reach reach = tensor.reach();
  const int element_bytes = ir::bytes_of(dtype());
  const lib::Memory host = lib::memory_of(
      lib::current_context().queue(Device::cpu()).allocate(reach.size() * element_bytes), Device::cpu());
  lib::copy_bytes(host, tensor.memory_at(reach.begin), reach.size() * element_bytes);
  gather(tensor, host.data + (tensor.offset - reach.begin) * element_bytes, to, as);
}

}  // namespace sinter
