// The public value types as text.
#include "ir/dtype.hpp"

#include <sinter/device.hpp>
#include <sinter/error.hpp>
#include <sinter/shape.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <ostream>

namespace sinter {

void ir::check_dtype(std::string_view operation, DType dtype) {
  if (static_cast<std::size_t>(dtype) >= dtype_table.size())
    throw DTypeError(fmt::format("{}: {} is not a value of DType", operation, static_cast<int>(dtype)));
}

std::int64_t itemsize(DType dtype) {
  ir::check_dtype("itemsize", dtype);
  return ir::bytes_of(dtype);
}

std::string to_string(DType dtype) {
  ir::check_dtype("to_string", dtype);
  return std::string(ir::info(dtype).name);
}

std::string to_string(Device device) {
  return device.type() == DeviceType::cpu ? "cpu" : fmt::format("cuda:{}", device.ordinal());
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }
std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << to_string(dims); }

void detail::refuse_past_int64(std::uint64_t value) {
  throw ShapeError(fmt::format("a size, axis or integer scalar must fit in int64, but {} is above {}", value,
                               std::numeric_limits<std::int64_t>::max()));
}

std::size_t detail::checked_length(std::int64_t count) {
  constexpr std::int64_t longest = 1 << 24;
  if (count < 0 || count > longest)
    throw ShapeError(fmt::format("the length of a Dims must be from 0 to {}, but it is {}", longest, count));
  return static_cast<std::size_t>(count);
}

}  // namespace sinter
