// Inputs for expressions: given, random or special values, in several memory layouts.
#pragma once

#include "test/support/expr.hpp"

#include <random>

namespace test {

enum class Layout : std::uint8_t {
  dense,
  transposed,
  // Every other element of a longer row.
  strided,
  // Every stride is negative.
  flipped,
  // The first axis has stride 0, so its slices are all the same.
  broadcast,
  // Dense, but it starts one element past an aligned address.
  unaligned,
};

inline constexpr std::array all_layouts{Layout::dense,   Layout::transposed, Layout::strided,
                                        Layout::flipped, Layout::broadcast,  Layout::unaligned};

// A borrowed view of memory that holds `stored`.
Expr strided_input(DType dtype, const std::vector<Real>& stored, const Ints& shape, const Ints& strides,
                   std::int64_t first = 0);

// `value` gives each element from its row-major position.
Expr input(DType dtype, const Ints& shape, const std::function<Real(std::int64_t)>& value,
           Layout layout = Layout::dense);
// The values repeat until the shape is full.
Expr input(DType dtype, const Ints& shape, const std::vector<Real>& values);
Expr input(DType dtype, const std::vector<Real>& values);

// Limits, zeros, ties and other values on which operators go wrong.
std::vector<Real> special_values(DType dtype);
// Ties of the narrow floats, and the edges of each integer type.
std::vector<Real> conversion_edges();

// The same draws with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : engine_(seed) {}

  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class Options>
  auto pick(const Options& options) {
    return options[between(0, std::ssize(options) - 1)];
  }

  // Whole numbers add up exactly, so one element lost from a long row shows.
  Expr integers(DType dtype, const Ints& shape, std::int64_t low, std::int64_t high,
                Layout layout = Layout::dense);
  // From all of [-size, size) that the dtype holds.
  Expr indices(const Ints& shape, std::int64_t size, DType dtype = int64, Layout layout = Layout::dense) {
    return integers(dtype, shape, -size, size - 1, layout);
  }
  Expr reals(DType dtype, const Ints& shape, double low = -3, double high = 3, Layout layout = Layout::dense);

 private:
  std::mt19937_64 engine_;
};

}  // namespace test
