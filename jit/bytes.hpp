// The fields of what sinter stores. Integers are little-endian, and as wide as the type that the caller
// names.
#pragma once

#include <sinter/error.hpp>

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace sinter::runtime {

class ByteWriter {
 public:
  template <std::integral T>
  void put(std::type_identity_t<T> value) {
    for (std::size_t i = 0; i < sizeof(T); ++i)
      bytes_.push_back(static_cast<char>(static_cast<std::uint64_t>(value) >> 8 * i));
  }

  void put_raw(std::string_view bytes) { bytes_ += bytes; }

  // A 32-bit length, and then the bytes.
  void put_string(std::string_view bytes) {
    if (bytes.size() > std::numeric_limits<std::uint32_t>::max())
      throw FileError("a string of " + std::to_string(bytes.size()) + " bytes is too long to store");
    put<std::uint32_t>(bytes.size());
    put_raw(bytes);
  }

  const std::string& bytes() const& { return bytes_; }
  std::string bytes() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// It trusts nothing that it reads: every failure is a FileError.
class ByteReader {
 public:
  // `subject` starts each message, as in "a kernel's image". Both must outlive the reader.
  ByteReader(std::string_view bytes, std::string_view subject) : rest_(bytes), subject_(subject) {}

  template <std::integral T>
  T get() {
    const std::string_view bytes = get_raw(sizeof(T));
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < sizeof(T); ++i)
      value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
    return static_cast<T>(value);
  }

  std::string_view get_raw(std::uint64_t count) {
    require(count <= rest_.size(), "it ends too soon");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::string_view get_string() { return get_raw(get<std::uint32_t>()); }

  // The 32-bit length of a list whose items take at least `item_bytes` each. It is safe to allocate so many.
  std::uint32_t get_count(std::uint32_t item_bytes) {
    const auto count = get<std::uint32_t>();
    require(std::uint64_t{count} * item_bytes <= rest_.size(), "it ends too soon");
    return count;
  }

  std::string_view rest() const { return rest_; }
  void finish() const { require(rest_.empty(), "it goes on past its end"); }

  void require(bool holds, std::string_view otherwise) const {
    if (!holds) throw FileError(std::string(subject_) + " is damaged: " + std::string(otherwise));
  }

 private:
  std::string_view rest_;
  std::string_view subject_;
};

}  // namespace sinter::runtime
