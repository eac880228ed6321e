// The ways to make a tensor over memory.
#include "jit/plan.hpp"
#include "lib/context_impl.hpp"
#include "lib/ops/checks.hpp"
#include "lib/primitives.hpp"
#include "lib/trace.hpp"

#include <sinter/create.hpp>

#include <fmt/format.h>

#include <bit>
#include <cstring>

namespace sinter {

using detail::TensorImpl;
using lib::impl_of;
using lib::Name;

namespace {

void check_strides(Name name, const Shape& shape, const Strides& strides, DType dtype) {
  if (strides.size() != shape.size())
    throw ShapeError(fmt::format("{}: shape {} needs {} strides, but {} has {}", name, to_string(shape),
                                 shape.size(), to_string(strides), strides.size()));
  __int128_t span = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const __int128_t stride = strides[axis];
    span += std::max<std::int64_t>(shape[axis] - 1, 0) * (stride < 0 ? -stride : stride);
    if (span > ir::highest(DType::int64) >> std::countr_zero<unsigned>(ir::bytes_of(dtype)))
      throw ShapeError(fmt::format("{}: shape {} with strides {} reaches more bytes than int64 can count",
                                   name, to_string(shape), to_string(strides)));
  }
}

void check_pointer(Name name, const void* data, DType dtype, const Shape& shape, Device device) {
  if (data == nullptr)
    throw ValueError(
        fmt::format("{}: the pointer is null, but shape {} has elements", name, to_string(shape)));
  // A CPU takes any address, as it must for weights that are mapped from a file.
  if (device != Device::cpu() && (runtime::word_of(data) & (ir::bytes_of(dtype) - 1)) != 0)
    throw ValueError(
        fmt::format("{}: {} elements on a GPU must be aligned to {} bytes, but the pointer is {}", name,
                    to_string(dtype), ir::bytes_of(dtype), data));
}

}  // namespace

Tensor lib::borrow(Name name, const void* data, bool writable, DType dtype, const Shape& shape,
                   const Strides* strides, const BorrowOptions& options) {
  ir::check_dtype(name, dtype);
  lib::check_shape(name, shape);
  lib::Ref<TensorImpl> tensor = TensorImpl::make();
  tensor->shape = shape;
  if (strides != nullptr) {
    tensor->strides = *strides;
  } else {
    tensor->strides = lib::row_major_strides(shape);
  }
  check_strides(name, shape, tensor->strides, dtype);
  const lib::Reach reach = tensor->reach();
  if (reach.size() > 0) check_pointer(name, data, dtype, shape, options.device);

  tensor->offset = -reach.begin;
  tensor->read_only = writable ? lib::ReadOnly::no : lib::ReadOnly::const_memory;
  lib::Storage& storage = tensor->own_storage;
  storage.dtype = dtype;
  storage.device.emplace(options.device);
  storage.elements = reach.size();
  storage.is_borrowed = true;
  auto* lowest = static_cast<std::byte*>(const_cast<void*>(data)) + reach.begin * ir::bytes_of(dtype);
  runtime::Owner owner = options.owner;
  if (options.device != Device::cpu()) {
    runtime::Queue& queue = lib::current_context().queue(options.device);
    // An owner may be no more than a deleter, with a null pointer.
    if (owner.use_count() > 0) owner = queue.adopt(lowest, std::move(owner));
  }
  storage.start_with(lib::Memory{lowest, options.device, std::move(owner)});
  return lib::wrap(std::move(tensor));
}

Tensor detail::borrow(const void* data, bool writable, DType dtype, const Shape& shape,
                      const Strides* strides, const BorrowOptions& options) {
  return lib::borrow("borrow", data, writable, dtype, shape, strides, options);
}

Tensor lib::allocate(const Shape& shape, DType dtype, Device device) {
  runtime::Allocation memory =
      lib::current_context().queue(device).allocate(lib::byte_size(product(shape), dtype));
  lib::Ref<TensorImpl> tensor = TensorImpl::make(dtype, device, product(shape));
  tensor->shape = shape;
  tensor->strides = lib::row_major_strides(shape);
  tensor->own_storage.start_with(lib::memory_of(std::move(memory), device));
  return lib::wrap(std::move(tensor));
}

Tensor empty(const Shape& shape, std::optional<DType> wanted, Device device) {
  const DType dtype = wanted.value_or(DType::float32);
  ir::check_dtype("empty", dtype);
  lib::check_shape("empty", shape);
  // In a trace, memory would become a constant of the function, with whatever lay in it.
  return lib::Trace::current() != nullptr ? zeros(shape, dtype, device) : lib::allocate(shape, dtype, device);
}

Tensor placeholder(const Shape& shape, std::optional<DType> wanted, Device device) {
  const DType dtype = wanted.value_or(DType::float32);
  ir::check_dtype("placeholder", dtype);
  lib::check_shape("placeholder", shape);
  lib::Ref<TensorImpl> tensor = TensorImpl::make(dtype, device, product(shape));
  tensor->shape = shape;
  tensor->strides = lib::row_major_strides(shape);
  check_strides("placeholder", shape, tensor->strides, dtype);
  tensor->own_storage.is_placeholder = true;
  return lib::wrap(std::move(tensor));
}

Tensor detail::copy_of(const void* data, std::size_t count, DType dtype, const Shape& shape) {
  lib::check_shape("tensor", shape);
  if (std::cmp_not_equal(count, product(shape)))
    throw ShapeError(fmt::format("tensor: shape {} has {} elements, but {} values were given",
                                 to_string(shape), product(shape), count));
  Tensor copy = lib::allocate(shape, dtype, {});
  if (count > 0) std::memcpy(impl_of("tensor", copy).address(0), data, count * ir::bytes_of(dtype));
  return copy;
}

Tensor tensor(const std::vector<bool>& values, const Shape& shape) {
  const std::vector<std::uint8_t> bytes(values.begin(), values.end());
  return detail::copy_of(bytes.data(), bytes.size(), DType::bool_, shape);
}

}  // namespace sinter
