// A product of matrices that lie in memory, as a GPU's tensor cores and its library take it.
#pragma once

#include <sinter/dtype.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

namespace sinter::ir {

// The threads that share one instruction of the tensor cores, and the rows of its result.
inline constexpr int warpgroup_size = 128;
inline constexpr int slab_rows = 64;
// Of the depth of each row and column, so much is fetched at a time.
inline constexpr int stage_bytes = 128;

// What the code depends on.
struct MatrixProduct {
  struct Matrix {
    int word = 0;  // the argument that points to its array
    DType dtype = DType::float32;
    // Whether a factor's neighbours in memory lie along the depth, rather than along the rows or the columns.
    // The result's lie along the columns.
    bool along_depth = false;
    int alignment = 1;  // in bytes, of its first element and of each stride
  };

  // The left factor and the right one.
  std::array<Matrix, 2> factors = {};
  int first_size_word = 0;

  // For tensor cores: the rows and the columns of a block's sums, and how many stages are on their way at
  // once.
  std::array<int, 2> tile = {};
  int stages = 0;
  int multipliers = 0;  // as in Schedule

  // For the library.
  Matrix result = {};
  bool allows_tf32 = false;

  bool is_by_library() const { return stages == 0; }
  bool relays() const { return multipliers > 0; }
  // Between the rows of a tile's sums. The gap spreads the stores of a warp over all banks.
  int sums_pitch() const { return tile[1] + 8; }
  int bytes_of_stage() const { return (tile[0] + tile[1]) * stage_bytes; }
  // Threads that finish their own sums put them where the stages were, but for the first, which the next tile
  // may fill meanwhile.
  int shared_bytes() const {
    const int sums = tile[0] * sums_pitch() * int{sizeof(float)};
    return std::max(stages * bytes_of_stage(), (relays() ? stages : 1) * bytes_of_stage() + sums);
  }
};

// Files hold the members in this order.
void for_each_member(auto& product, auto visit) {
  const auto each = [&](auto&... members) { (visit(members), ...); };
  for (auto* matrix : {&product.factors[0], &product.factors[1], &product.result})
    each(matrix->word, matrix->dtype, matrix->along_depth, matrix->alignment);
  each(product.first_size_word, product.tile[0], product.tile[1], product.stages, product.multipliers,
       product.allows_tf32);
}

// What each launch is told, as argument words in this order. Offsets and strides count elements.
struct MatrixSizes {
  static constexpr int batch_rank = 3;
  using Batch = std::array<std::int64_t, batch_rank>;  // innermost first

  struct Layout {
    std::int64_t offset;
    std::int64_t pitch;  // the stride that is not 1
    Batch batch_strides;
  };

  std::array<std::int64_t, 2> sides;  // the rows and the columns
  std::int64_t depth;
  Batch batch;
  std::array<Layout, 2> factors;
  Layout result;
};

using MatrixWords = std::array<std::uint64_t, sizeof(MatrixSizes) / sizeof(std::uint64_t)>;

inline MatrixSizes sizes_of(const MatrixProduct& product, std::span<const std::uint64_t> words) {
  MatrixSizes sizes{};
  std::memcpy(&sizes, &words[product.first_size_word], sizeof sizes);
  return sizes;
}

}  // namespace sinter::ir
