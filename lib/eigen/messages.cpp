// The errors and the log of <sinter/eigen.hpp>, whose templates stay small by formatting nothing.
#include "jit/log.hpp"

#include <sinter/detail/eigen/recording.hpp>
#include <sinter/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace sinter::detail::eigen {
namespace {

// The type in a signature that ends "T = type]". A node's type holds all its operands, so it is cut short.
std::string name_in(std::string_view signature) {
  constexpr std::string_view marker = "T = ";
  constexpr std::size_t longest = 120;
  signature.remove_prefix(signature.find(marker) + marker.size());
  signature.remove_suffix(1);
  return fmt::format("{}{}", signature.substr(0, longest), signature.size() > longest ? "..." : "");
}

}  // namespace

void refuse_fallback(const char* type, const EigenDevice& settings) {
  if (settings.device != Device::cpu())
    throw DeviceError(
        fmt::format("Eigen expression: {} cannot be translated, and Eigen cannot evaluate it on {}",
                    name_in(type), to_string(settings.device)));
  throw ValueError(fmt::format("Eigen expression: {} cannot be translated, and the option `fallback` is off",
                               name_in(type)));
}

void log_fallback(const char* type) {
  if (runtime::logs(LogLevel::info))
    runtime::log(LogLevel::info, "falling back to Eigen for {}, which cannot be translated", name_in(type));
}

void refuse_host_memory(Device device) {
  throw DeviceError(fmt::format(
      "Eigen expression: on {} each array must be a TensorMap or a Map over device memory, but one "
      "owns its elements, which lie on the host",
      to_string(device)));
}

void refuse_shape(const char* operation, const char* rule, Integers given, Integers shape) {
  throw ShapeError(fmt::format("Eigen {}: {}, but got {} for shape {}", operation, rule,
                               to_string(Dims(given)), to_string(Dims(shape))));
}

void check_mappable(const Tensor& tensor, DType dtype, Integers extents) {
  if (tensor.device() != Device::cpu())
    throw DeviceError(fmt::format("eigen_map: the tensor must be on the CPU, but is on {}; move it with to()",
                                  to_string(tensor.device())));
  if (tensor.dtype() != dtype)
    throw DTypeError(
        fmt::format("eigen_map: the Eigen type holds {}, but the tensor {}; convert it with astype",
                    to_string(dtype), to_string(tensor.dtype())));
  const auto fits = [](std::int64_t wanted, std::int64_t extent) { return wanted < 0 || wanted == extent; };
  if (!std::ranges::equal(extents, tensor.shape(), fits))
    throw ShapeError(
        fmt::format("eigen_map: the Eigen type has shape {}, where -1 is any extent, but the tensor {}",
                    to_string(Dims(extents)), to_string(tensor.shape())));
}

void check_strides(const Tensor& tensor, Integers strides) {
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (tensor.size() > 0 && tensor.shape()[axis] > 1 && tensor.strides()[axis] != strides[axis])
      throw ValueError(
          fmt::format("eigen_map: the Eigen type needs strides {} for shape {}, but the tensor has {}; use "
                      "the other storage "
                      "order, or ascontiguousarray for row-major",
                      to_string(Dims(strides)), to_string(tensor.shape()), to_string(tensor.strides())));
}

}  // namespace sinter::detail::eigen
