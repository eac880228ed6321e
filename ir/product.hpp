// Finds the matrix product in a kernel. It goes by structure alone, so a sum of broadcast products is one
// too.
#pragma once

#include "ir/kernel.hpp"

#include <optional>
#include <span>
#include <vector>

namespace sinter::ir {

// A kernel's one reduction, where that sums products and all that is stored is pointwise work on the sums.
struct Product {
  ValueId sum;
  ValueId left;   // is the same in every column
  ValueId right;  // is the same in every row
};

// The product with these parallel axes as its rows and its columns, if the kernel is one.
std::optional<Product> product_over(const Kernel& kernel, std::span<const int> rows,
                                    std::span<const int> columns);

// The parallel axes of a product, outermost first. The result lies in memory along the columns.
struct ProductAxes {
  ValueId sum;
  std::vector<int> batch;
  std::vector<int> rows;
  std::vector<int> columns;
};

// Whether copying the factors into tiles pays. A product that is thinner or smaller is bound by memory, or
// wastes most of a tile, and is faster as an ordinary reduction.
constexpr bool is_worth_tiles(std::int64_t rows, std::int64_t columns, std::int64_t depth) {
  return rows > 4 && columns > 4 && depth > 8 && rows * columns * depth >= 4096;
}

// Nothing also if a factor is a vector. The rows are one run of their factor's memory, and so are the
// columns, unless that has less than this extent.
std::optional<ProductAxes> product_axes(const Kernel& kernel, std::int64_t least_extent = 12);
bool is_worth_tiles(const Kernel& kernel, const ProductAxes& axes);

// The largest of the loads that a factor is made from.
std::optional<Traffic> source_of(const Kernel& kernel, ValueId factor);

}  // namespace sinter::ir
