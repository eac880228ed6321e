// DLPack's structs, to and from tensors.
#include "lib/context_impl.hpp"
#include "lib/tensor_impl.hpp"

#include <sinter/dlpack.hpp>

#include <dlpack/dlpack.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace sinter {
namespace {

using lib::Name;

struct Coded {
  DType dtype;
  std::uint8_t code;
};

// DLPack 1.0 has no names for these.
constexpr std::uint8_t float8_e4m3fn_code = 10;
constexpr std::uint8_t float8_e5m2_code = 12;

constexpr std::array<Coded, 14> dtypes{{{DType::bool_, kDLBool},
                                        {DType::int8, kDLInt},
                                        {DType::int16, kDLInt},
                                        {DType::int32, kDLInt},
                                        {DType::int64, kDLInt},
                                        {DType::uint8, kDLUInt},
                                        {DType::uint16, kDLUInt},
                                        {DType::uint32, kDLUInt},
                                        {DType::float16, kDLFloat},
                                        {DType::float32, kDLFloat},
                                        {DType::float64, kDLFloat},
                                        {DType::bfloat16, kDLBfloat},
                                        {DType::float8_e4m3fn, float8_e4m3fn_code},
                                        {DType::float8_e5m2, float8_e5m2_code}}};

DLDataType encode(DType dtype) {
  const auto* const coded = std::ranges::find(dtypes, dtype, &Coded::dtype);
  ensure(coded != dtypes.end(), "a dtype has no DLPack code");
  return {coded->code, static_cast<std::uint8_t>(8 * ir::bytes_of(dtype)), 1};
}

DType decode(DLDataType type) {
  for (const auto& [dtype, code] : dtypes)
    if (type.code == code && type.bits == 8 * ir::bytes_of(dtype) && type.lanes == 1) return dtype;
  throw DTypeError(fmt::format("from_dlpack: sinter has no dtype of code {} with {} bits and {} lanes",
                               type.code, type.bits, type.lanes));
}

DLDevice encode(Device device) { return {device == Device::cpu() ? kDLCPU : kDLCUDA, device.ordinal()}; }

Device decode(const DLDevice& device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return Device::cpu();
    case kDLCUDA:
    case kDLCUDAManaged: return Device::cuda(device.device_id);
    default:
      throw DeviceError(
          fmt::format("from_dlpack: the memory must be the CPU's or CUDA's, but its device type is {}",
                      static_cast<int>(device.device_type)));
  }
}

template <class Managed>
runtime::Owner take_over(Managed* managed) {
  if (managed == nullptr) throw ValueError("from_dlpack: the pointer is null");
  return {managed, [](Managed* done) {
            if (done->deleter != nullptr) done->deleter(done);
          }};
}

Dims dims_of(const std::int64_t* first, int count) { return {first, first + count}; }

Tensor tensor_over(const DLTensor& source, bool writable, runtime::Owner owner) {
  constexpr Name name = "from_dlpack";
  if (source.ndim < 0 || std::cmp_greater(source.ndim, lib::max_rank))
    throw ShapeError(
        fmt::format("{}: ndim must be from 0 to {}, but is {}", name, lib::max_rank, source.ndim));
  if (source.ndim > 0 && source.shape == nullptr)
    throw ValueError(fmt::format("{}: ndim is {}, but the shape is null", name, source.ndim));
  const void* const data =
      source.data == nullptr ? nullptr : static_cast<const std::byte*>(source.data) + source.byte_offset;
  const Strides strides = source.strides == nullptr ? Strides() : dims_of(source.strides, source.ndim);
  Tensor tensor = lib::borrow(name, data, writable, decode(source.dtype), dims_of(source.shape, source.ndim),
                              source.strides == nullptr ? nullptr : &strides,
                              {.device = decode(source.device), .owner = std::move(owner)});
  // The producer's work counts as a write on this stream, which other streams then wait for.
  lib::announce(lib::impl_of(name, tensor).storage().memory(), runtime::Use::write);
  return tensor;
}

bool is_const(Name name, const Tensor& tensor) {
  return lib::impl_of(name, tensor).read_only == lib::ReadOnly::const_memory;
}

// What an exported struct points into.
template <class Managed>
struct Export {
  // The consumer may let go with work still queued on the stream, so that must stay open until the tensor
  // dies.
  std::optional<Context> context;
  Tensor tensor;
  Shape shape;
  Strides strides;
  Managed managed;  // zeroed by make_unique
};

template <class Managed>
Managed* export_as(Name name, const Tensor& source) {
  auto made = std::make_unique<Export<Managed>>();
  // A number has no memory of its own to give.
  const Tensor& tensor = made->tensor =
      lib::with_values(name, source).storage().device ? source : source.to(Device::cpu());
  made->shape = tensor.shape();
  made->strides = tensor.strides();
  void* const data = const_cast<void*>(tensor.data());
  if (data != nullptr && tensor.device() != Device::cpu()) {
    made->context = Context::current();
    if (!is_const(name, tensor))
      lib::announce(lib::impl_of(name, tensor).storage().memory(), runtime::Use::write);
  }
  made->managed.dl_tensor = {.data = data,
                             .device = encode(tensor.device()),
                             .ndim = static_cast<std::int32_t>(tensor.ndim()),
                             .dtype = encode(tensor.dtype()),
                             .shape = made->shape.data(),
                             .strides = made->strides.data(),
                             .byte_offset = 0};
  made->managed.manager_ctx = made.get();
  made->managed.deleter = [](Managed* done) { delete static_cast<Export<Managed>*>(done->manager_ctx); };
  return &made.release()->managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  runtime::Owner owner = take_over(managed);
  if (managed->version.major != DLPACK_MAJOR_VERSION)
    throw ValueError(
        fmt::format("from_dlpack: the major version must be {}, but the struct's version is {}.{}",
                    DLPACK_MAJOR_VERSION, managed->version.major, managed->version.minor));
  return tensor_over(managed->dl_tensor, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0,
                     std::move(owner));
}

Tensor from_dlpack(DLManagedTensor* managed) {
  runtime::Owner owner = take_over(managed);
  return tensor_over(managed->dl_tensor, true, std::move(owner));
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor) {
  constexpr Name name = "to_dlpack";
  auto* const managed = export_as<DLManagedTensorVersioned>(name, tensor);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = is_const(name, tensor) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

DLManagedTensor* to_dlpack_legacy(const Tensor& tensor) {
  constexpr Name name = "to_dlpack_legacy";
  if (is_const(name, tensor))
    throw ValueError(
        fmt::format("{}: the memory is read-only, which the legacy struct cannot say; use to_dlpack", name));
  return export_as<DLManagedTensor>(name, tensor);
}

}  // namespace sinter
