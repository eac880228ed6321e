// What a kernel can find wrong with an element.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sinter::ir {

enum class FaultKind : std::uint8_t {
  none,
  division_by_zero,
  // An index out of range, by the operation that was given it.
  take,
  take_along_axis,
  index,
  index_add,
  put_along_axis,
  index_put,
};

inline constexpr std::array fault_names{"none",           "integer division or remainder",
                                        "take",           "take_along_axis",
                                        "index",          "index_add",
                                        "put_along_axis", "index_put"};

constexpr std::string_view name_of(FaultKind kind) { return fault_names[static_cast<std::size_t>(kind)]; }

}  // namespace sinter::ir
