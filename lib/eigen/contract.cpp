// A contraction as a batched matrix product, whose operands are views wherever strides allow that.
#include "lib/eigen/translate.hpp"

#include <sinter/matmul.hpp>
#include <sinter/views.hpp>

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace sinter::lib::eigen {
namespace {

// An operand as a batch of matrices, in which the summed axes run along each row.
struct Matrices {
  Matrices(const Tensor& x, const Dims& summed);

  // The axes that are not summed, outermost in memory first.
  Dims kept;
  // As many of the innermost as one stride can walk are the rows, and the others are these.
  Shape batch;
  std::int64_t rows = 1, depth = 1;
  // The operand with the axes `kept`, and then the summed ones.
  Tensor elements;

  // Its batch has so many axes of one element before and after it, for the other operand's.
  Tensor between(std::size_t before, std::size_t after) const {
    Shape shape(before, 1);
    for (const Shape& part : {batch, Shape(after, 1), Shape{rows, depth}})
      for (const std::int64_t extent : part) shape.push_back(extent);
    return reshape(elements, shape);
  }
};

Matrices::Matrices(const Tensor& x, const Dims& summed) {
  for (std::int64_t axis = 0; axis < x.ndim(); ++axis)
    if (std::ranges::count(summed, axis) == 0) kept.push_back(axis);
  std::ranges::stable_sort(kept, std::greater(),
                           [&](std::int64_t axis) { return std::abs(x.strides()[axis]); });
  for (const std::int64_t axis : kept) batch.push_back(x.shape(axis));

  for (std::int64_t step = 0; !batch.empty(); batch.pop_back()) {
    const std::int64_t stride = x.strides()[kept[batch.size() - 1]];
    if (rows == 1) step = stride;
    if (batch.back() > 1 && stride != step * rows) break;
    rows *= batch.back();
  }

  Dims order = kept;
  for (const std::int64_t axis : summed) {
    order.push_back(axis);
    depth *= x.shape(axis);
  }
  elements = transpose(x, order);
}

// The summed axes of each operand. If the two disagree on their order in memory, the smaller is gathered.
std::array<Dims, 2> summed_axes(const Tensor& a, const Tensor& b, const Dims& pairs) {
  Dims firsts;
  for (std::int64_t first = 0; first < std::ssize(pairs); first += 2) firsts.push_back(first);
  std::ranges::stable_sort(firsts, std::greater(), [&](std::int64_t first) {
    return std::abs(a.size() >= b.size() ? a.strides()[pairs[first]] : b.strides()[pairs[first + 1]]);
  });
  std::array<Dims, 2> axes;
  for (const std::int64_t first : firsts)
    for (const int side : {0, 1}) axes[side].push_back(pairs[first + side]);
  return axes;
}

}  // namespace

Tensor contract(const Tensor& a, const Tensor& b, const Dims& pairs) {
  const std::array<Dims, 2> summed = summed_axes(a, b, pairs);
  const Matrices left(a, summed[0]), right(b, summed[1]);
  const Tensor product =
      matmul(left.between(0, right.batch.size()), matrix_transpose(right.between(left.batch.size(), 0)));

  // The product's axes are the left batch, the right batch, the left rows and the right rows. Each of the
  // result's is found among them by its number, in which those of `b` follow those of `a`.
  Shape shape;
  Dims numbers;
  for (const bool in_batch : {true, false}) {
    for (const Matrices* side : {&left, &right}) {
      for (std::size_t i = 0; i < side->kept.size(); ++i) {
        if ((i < side->batch.size()) != in_batch) continue;
        shape.push_back(side->elements.shape()[i]);
        numbers.push_back(side->kept[i] + (side == &left ? 0 : a.ndim()));
      }
    }
  }
  Dims order;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) order.push_back(axis);
  std::ranges::sort(order, {}, [&](std::int64_t axis) { return numbers[axis]; });
  return transpose(reshape(product, shape), order);
}

}  // namespace sinter::lib::eigen
