// A CPU kernel as bytes that can be stored, and loaded without LLVM. docs/file-format.md has the layout.
#pragma once

#include "backends/cpu/compiler.hpp"
#include "backends/cpu/flatten.hpp"

namespace sinter::cpu {

struct Image {
  FlatCode code;
  std::int64_t scratch_bytes = 0;
  bool streams = false;  // whether it has stores that bypass the caches
};

std::string encode(const Image& image, const Isa& isa);
// Throws FileError if the bytes are malformed, or are for another instruction set.
Image decode(std::string_view bytes, const Isa& isa);

// Copies the code to pages of its own, which are never writable and executable at once.
MachineCode map(const Image& image);

}  // namespace sinter::cpu
