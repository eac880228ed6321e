// What fusion needs to know about a device to weigh one plan against another.
#pragma once

#include <cstdint>

namespace sinter::ir {

struct Machine {
  // The cost rule is launch + max(bytes / bandwidth, work / throughput), in units of one float32 addition.
  double launch_cost;
  double byte_cost;

  // A kernel that reads a reduction back into its row runs one row on one unit. That pays if there are
  // enough rows to keep the device busy, or if a row stays on the chip anyway.
  std::int64_t rows_to_fill;
  std::int64_t on_chip_row_elements;
  std::int64_t on_chip_scan_elements;
  // When a reduction runs down columns, a unit takes this many of them.
  std::int64_t strip_columns;
  // Rows that do not stay there are read again by the same kernel only if they are this many.
  std::int64_t rows_to_reread = rows_to_fill;
  // The longest rows that can be reduced down their columns in the same pass as along them.
  std::int64_t crossed_row_elements = 1 << 14;
  // From this length, a row that can be read once should be, though that takes more exponentials.
  std::int64_t one_pass_elements = 1 << 18;
  // An operand of a matrix product is computed by the product's kernel only if each of its elements is used
  // no more often than this, so that one task uses it up.
  std::int64_t factor_uses = 0;
  // A reduction whose inner axes fit no vector of this size is folded into wide columns first. So is one
  // whose rows lie in many pieces shorter than this, between those of other rows.
  int aligned_vector_bytes = 0;
  std::int64_t short_piece_elements = 0;
  // If so, the host's own code for it is CUDA C++.
  bool is_gpu = false;
};

}  // namespace sinter::ir
