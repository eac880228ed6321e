// Making tensors.
#pragma once

#include <sinter/tensor.hpp>

#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <vector>

namespace sinter {

struct BorrowOptions {
  /// Where the pointer points.
  Device device = {};
  /// Kept alive for as long as sinter may use the memory.
  std::shared_ptr<const void> owner = {};
};

namespace detail {

SINTER_API Tensor borrow(const void* data, bool writable, DType dtype, const Shape& shape,
                         const Strides* strides, const BorrowOptions& options);
SINTER_API Tensor copy_of(const void* data, std::size_t count, DType dtype, const Shape& shape);

template <class T>
concept ElementRange = requires(const T& range) {
  requires Element<std::remove_cvref_t<decltype(*std::data(range))>>;
  std::size(range);
};

}  // namespace detail

/// A tensor over the host's own memory, row-major unless strides are given. Nothing is copied: the memory
/// is read when an expression is evaluated. Through a pointer to const it is never written.
template <detail::Element T>
Tensor borrow(T* data, const Shape& shape, const BorrowOptions& options = {}) {
  return detail::borrow(data, !std::is_const_v<T>, dtype_of<T>, shape, nullptr, options);
}
template <detail::Element T>
Tensor borrow(T* data, const Shape& shape, const Strides& strides, const BorrowOptions& options = {}) {
  return detail::borrow(data, !std::is_const_v<T>, dtype_of<T>, shape, &strides, options);
}

/// The same, for memory whose dtype is known only at run time.
template <detail::OneOf<void> Void>
Tensor borrow(Void* data, DType dtype, const Shape& shape, const BorrowOptions& options = {}) {
  return detail::borrow(data, !std::is_const_v<Void>, dtype, shape, nullptr, options);
}
template <detail::OneOf<void> Void>
Tensor borrow(Void* data, DType dtype, const Shape& shape, const Strides& strides,
              const BorrowOptions& options = {}) {
  return detail::borrow(data, !std::is_const_v<Void>, dtype, shape, &strides, options);
}

/// A CPU tensor that holds a copy of the values, taken in row-major order. With no shape it has one axis.
template <detail::ElementRange Range>
Tensor tensor(const Range& values, const Shape& shape) {
  using T = std::remove_cvref_t<decltype(*std::data(values))>;
  return detail::copy_of(std::data(values), std::size(values), dtype_of<T>, shape);
}
template <detail::Element T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape) {
  return detail::copy_of(values.begin(), values.size(), dtype_of<T>, shape);
}
SINTER_API Tensor tensor(const std::vector<bool>& values, const Shape& shape);

template <class Range>
  requires detail::ElementRange<Range> || std::same_as<Range, std::vector<bool>>
Tensor tensor(const Range& values) {
  return tensor(values, {std::size(values)});
}
template <detail::Element T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(values, {values.size()});
}

// The dtype of these four is float32 unless it is named.

/// Fresh memory with unspecified contents, to `assign` into.
SINTER_API Tensor empty(const Shape& shape, std::optional<DType> dtype = {}, Device device = {});

/// A tensor with no memory, which stands for an argument of a jit function that is not being called: in
/// `prepare`, `is_ready`, `explain` and `export_to`. It has views, but cannot be read or computed with.
SINTER_API Tensor placeholder(const Shape& shape, std::optional<DType> dtype = {}, Device device = {});

// These are lazy, and take no memory unless they are evaluated themselves.

SINTER_API Tensor zeros(const Shape& shape, std::optional<DType> dtype = {}, Device device = {});
SINTER_API Tensor ones(const Shape& shape, std::optional<DType> dtype = {}, Device device = {});

/// `value` broadcast to `shape`. It gives the dtype (bool, int64 or float32 for a number) and the device
/// unless they are named.
SINTER_API Tensor full(const Shape& shape, const Tensor& value, std::optional<DType> dtype = {},
                       std::optional<Device> device = {});

namespace detail {
SINTER_API Tensor arange(const Tensor& start, const Tensor& stop, const Tensor& step,
                         std::optional<DType> dtype, Device device);
}  // namespace detail

/// start, start + step, ... short of stop: int64 if all three are integers, else float32.
template <detail::Number Start, detail::Number Stop, detail::Number Step = int>
Tensor arange(Start start, Stop stop, Step step = 1, std::optional<DType> dtype = {}, Device device = {}) {
  return detail::arange(start, stop, step, dtype, device);
}
template <detail::Number Stop>
Tensor arange(Stop stop, std::optional<DType> dtype = {}, Device device = {}) {
  return detail::arange(0, stop, 1, dtype, device);
}

}  // namespace sinter
