// Links one of LLVM's objects into bytes that run at any address.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::cpu {

struct FlatCode {
  // A function of the C library, and where in `bytes` its address must be put.
  struct Import {
    std::uint32_t slot;
    std::string name;
  };

  std::string bytes;  // instructions and constants, which start a page
  std::uint32_t entry = 0;
  std::vector<Import> imports;
};

// The object is position-independent x86-64 ELF, with one global function and no variables.
FlatCode flatten(std::string_view object);

}  // namespace sinter::cpu
