// One value of any dtype.
#pragma once

#include "ir/dtype.hpp"

#include <cstdint>
#include <string>

namespace sinter::ir {

struct Scalar {
  DType dtype = DType::int64;
  // As the value lies in memory, in the low bytes; the rest is zero.
  std::uint64_t bits = 0;

  // These convert as `astype` does.
  static Scalar of_int(DType dtype, std::int64_t value);
  static Scalar of_float(DType dtype, double value);
  Scalar cast(DType to) const;
  std::int64_t as_int() const;
  double as_float() const;

  static Scalar load(DType dtype, const void* address);
  void store(void* address) const;

  friend bool operator==(const Scalar&, const Scalar&) = default;
};

// The shortest text that reads back as the same value.
std::string to_string(Scalar scalar);

}  // namespace sinter::ir
