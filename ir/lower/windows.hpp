// A GPU thread loads the aligned 16 bytes around an element as quickly as the element. Loads that are
// strided, misaligned or neighbours pick their lanes from such windows, and share them.
#pragma once

#include "ir/lower/workbench.hpp"

#include <optional>

namespace sinter::ir {

class Windows {
 public:
  explicit Windows(Workbench& bench);

  // Nothing where that would not save loads, or might reach past the array.
  std::optional<Expr> load(const Site& site);

 private:
  struct Readable {
    std::int64_t elements = 0;
    int loads = 0;
  };

  Workbench& bench_;
  std::vector<Readable> buffers_;
};

}  // namespace sinter::ir
