#pragma once

#include <sinter/detail/api.hpp>
#include <sinter/device.hpp>
#include <sinter/dtype.hpp>
#include <sinter/shape.hpp>

#include <cstdint>
#include <iosfwd>
#include <utility>
#include <vector>

namespace sinter {

namespace detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace detail

/// A cheap handle on an array that may not have been computed yet. Copies alias one another.
class SINTER_API Tensor {
 public:
  /// A handle on nothing. It may be assigned to; any other use is an error.
  Tensor() = default;

  /// A weak scalar: it lies on no device, and takes the width of the tensor that it meets.
  template <detail::Number T>
  Tensor(T value) : impl_(weak(widen(value))) {}

  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : impl_(std::exchange(other.impl_, nullptr)) {}
  /// Rebinds this handle; `assign` writes elements.
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(impl_, other.impl_);
    return *this;
  }
  ~Tensor() {
    if (impl_ != nullptr) release();
  }

  // None of these evaluates the tensor.
  const Shape& shape() const;
  std::int64_t shape(Integer axis) const;
  const Strides& strides() const;
  std::int64_t ndim() const;
  /// The number of elements.
  std::int64_t size() const;
  DType dtype() const;
  Device device() const;

  /// A lazy copy on another device, or this tensor if it is there already.
  [[nodiscard]] Tensor to(Device device) const;

  /// Evaluates, and gives the address of the first element on the tensor's device; see `strides`.
  /// T is the element type, or void.
  template <class T = void>
    requires detail::Element<T> || std::is_void_v<T>
  const T* data() const {
    if constexpr (std::is_void_v<T>) {
      return address(dtype());
    } else {
      return static_cast<const T*>(address(dtype_of<T>));
    }
  }

  /// Evaluates, and copies the elements to the host in row-major order. They are converted to T unless
  /// that would drop a fraction or overflow an integer, which is an error.
  template <detail::Element T>
  std::vector<T> to_vector() const {
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values;
    read(dtype_of<T>, &values, [](void* vector, std::size_t count) -> void* {
      static_cast<std::vector<Stored>*>(vector)->resize(count);
      return static_cast<std::vector<Stored>*>(vector)->data();
    });
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The only element, as `to_vector` gives it.
  template <detail::Element T>
  T item() const {
    require_one_element();
    return to_vector<T>()[0];
  }

 private:
  friend struct detail::TensorAccess;

  template <class T>
  static auto widen(T value) {
    if constexpr (std::same_as<T, bool>) {
      return value;
    } else if constexpr (std::integral<T>) {
      return std::int64_t{Integer(value)};
    } else {
      return static_cast<double>(value);
    }
  }
  static detail::TensorImpl* weak(bool value);
  static detail::TensorImpl* weak(std::int64_t value);
  static detail::TensorImpl* weak(double value);

  void release() noexcept;
  void require_one_element() const;
  const void* address(DType expected) const;
  void read(DType as, void* container, void* (*make_room)(void* container, std::size_t count)) const;

  detail::TensorImpl* impl_ = nullptr;
};

/// Evaluates and prints the values, leaving out the middle of a large tensor.
SINTER_API std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace sinter
