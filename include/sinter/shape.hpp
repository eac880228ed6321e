#pragma once

#include <sinter/detail/api.hpp>
#include <sinter/detail/small_vector.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>

namespace sinter {

namespace detail {

template <class T>
concept Integral = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;

template <class T>
concept IntegralRange = requires(const T& range) {
  requires Integral<std::remove_cvref_t<decltype(*std::begin(range))>>;
} && !std::convertible_to<const T&, std::string>;

[[noreturn]] SINTER_API void refuse_past_int64(std::uint64_t value);
SINTER_API std::size_t checked_length(std::int64_t count);

}  // namespace detail

/// An axis, size or position. Any integer type converts to it; a float or a bool does not.
class Integer {
 public:
  template <detail::Integral T>
  constexpr Integer(T value) : value_(static_cast<std::int64_t>(value)) {
    if constexpr (std::is_unsigned_v<T>)
      if (value_ < 0) detail::refuse_past_int64(value);
  }
  constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

/// One integer for each axis. It reads and grows like a std::vector<std::int64_t>.
class Dims : public detail::SmallVector<std::int64_t, 6> {
 public:
  Dims() noexcept {}  // NOLINT(modernize-use-equals-default): `{}` must not zero the storage
  Dims(std::initializer_list<Integer> values) : SmallVector(values.begin(), values.end()) {}
  explicit Dims(Integer count, Integer value) : SmallVector(detail::checked_length(count), value) {}
  template <std::input_iterator Iterator>
  Dims(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(Integer(*first));
  }
  template <detail::IntegralRange Range>
  Dims(const Range& values) : Dims(std::begin(values), std::end(values)) {}

  void resize(Integer count, Integer value = 0) { SmallVector::resize(detail::checked_length(count), value); }
};

/// The extent of each axis: at most 16 of them.
using Shape = Dims;

/// For each axis, the distance between neighbours, in elements. It may be zero or negative.
using Strides = Dims;

/// "[300, 1000]".
SINTER_API std::string to_string(const Dims& dims);
SINTER_API std::ostream& operator<<(std::ostream& out, const Dims& dims);

/// One axis, several, or (by default) all. A negative axis counts from the end.
class Axes {
 public:
  Axes() = default;
  template <detail::Integral T>
  Axes(T axis) : listed_(Dims{axis}) {}
  Axes(Integer axis) : listed_(Dims{axis}) {}
  Axes(std::initializer_list<Integer> axes) : listed_(Dims(axes)) {}
  template <detail::IntegralRange Range>
  Axes(const Range& axes) : listed_(Dims(axes)) {}

  /// The axes as given, or nothing for all of them.
  const std::optional<Dims>& listed() const { return listed_; }

 private:
  std::optional<Dims> listed_;
};

}  // namespace sinter
