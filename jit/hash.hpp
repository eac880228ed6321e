// XXH3, whose values are the same in every release and on every machine. It guards against accidents only.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::runtime {

// Wide enough to stand for what was hashed.
struct Hash {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  friend auto operator<=>(const Hash&, const Hash&) = default;
};

Hash hash_of(std::string_view bytes);
// 32 hexadecimal digits.
std::string to_string(Hash hash);

std::uint64_t checksum_of(std::string_view bytes);

}  // namespace sinter::runtime
