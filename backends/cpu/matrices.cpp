#include "backends/cpu/matrices.hpp"

#include "ir/scalar.hpp"
#include "ir/support.hpp"

#include <bit>
#include <numeric>

namespace sinter::cpu {
namespace {

using ir::MatrixProduct;
using ir::MatrixSizes;

// A row or a column.
struct Line {
  std::int64_t position;
  MatrixSizes::Batch batch;
};

using Elements = std::vector<double>;

ir::Scalar dot(DType dtype, const Elements& row, const Elements& column) {
  return ir::Scalar::of_float(dtype, std::inner_product(row.begin(), row.end(), column.begin(), 0.0));
}

class Matrices {
 public:
  Matrices(const MatrixProduct& product, std::span<const std::uint64_t> words)
      : sizes(sizes_of(product, words)), product_(product), words_(words) {}

  void* address(const MatrixProduct::Matrix& matrix, const MatrixSizes::Layout& layout, const Line& line,
                std::int64_t within) const {
    const std::int64_t start =
        std::inner_product(line.batch.begin(), line.batch.end(), layout.batch_strides.begin(),
                           layout.offset + line.position * layout.pitch);
    const std::uint64_t first = words_[matrix.word] + start * ir::bytes_of(matrix.dtype);
    ensure(first % matrix.alignment == 0, "a matrix is not aligned as it says");
    return std::bit_cast<void*>(first + within * ir::bytes_of(matrix.dtype));
  }

  // So many lines from this one on, each of up to this depth from `start`. Past the end of a side there are
  // zeros.
  std::vector<Elements> lines(int side, Line line, std::int64_t count, std::int64_t start,
                              std::int64_t depth) const {
    std::vector<Elements> all(count, Elements(std::min(depth, sizes.depth - start)));
    for (Elements& elements : all) {
      for (std::int64_t k = 0; k < std::ssize(elements) && line.position < sizes.sides[side]; ++k)
        elements[k] = element(side, line, start + k);
      ++line.position;
    }
    return all;
  }

  const MatrixSizes sizes;

 private:
  double element(int side, Line line, std::int64_t k) const {
    const MatrixProduct::Matrix& matrix = product_.factors[side];
    if (!matrix.along_depth) std::swap(line.position, k);
    return ir::Scalar::load(matrix.dtype, address(matrix, sizes.factors[side], line, k)).as_float();
  }

  const MatrixProduct& product_;
  std::span<const std::uint64_t> words_;
};

}  // namespace

void multiply_whole(const MatrixProduct& product, std::span<const std::uint64_t> words) {
  const Matrices matrices(product, words);
  const MatrixSizes& sizes = matrices.sizes;
  for (std::int64_t matrix = 0; matrix < sizes.batch[0]; ++matrix) {
    const auto lines = [&](int side) {
      return matrices.lines(side, {0, {matrix}}, sizes.sides[side], 0, sizes.depth);
    };
    const std::vector rows = lines(0), columns = lines(1);
    for (std::int64_t row = 0; row < sizes.sides[0]; ++row)
      for (std::int64_t column = 0; column < sizes.sides[1]; ++column)
        dot(product.result.dtype, rows[row], columns[column])
            .store(matrices.address(product.result, sizes.result, {row, {matrix}}, column));
  }
}

void multiply_tile(const MatrixProduct& product, std::span<const std::uint64_t> words,
                   std::span<const std::int64_t> operands, std::span<std::uint8_t> sums) {
  const Matrices matrices(product, words);
  const std::int64_t stage = ir::stage_bytes / ir::bytes_of(product.factors[0].dtype);
  const auto lines = [&](int side) {
    const std::span own = operands.subspan(2 + side * (1 + MatrixSizes::batch_rank));
    return matrices.lines(side, {own[0], {own[1], own[2], own[3]}}, product.tile[side], operands[0] * stage,
                          operands[1] * stage);
  };
  const std::vector rows = lines(0), columns = lines(1);
  for (int row = 0; row < product.tile[0]; ++row)
    for (int column = 0; column < product.tile[1]; ++column)
      dot(DType::float32, rows[row], columns[column])
          .store(&sums[sizeof(float) * (row * product.sums_pitch() + column)]);
}

}  // namespace sinter::cpu
