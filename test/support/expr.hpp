// An expression in two forms: its values, worked out at once by plain loops, and a recipe for building it
// with sinter. `check` compares the two.
#pragma once

#include "test/support/number.hpp"
#include "test/support/places.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace test {

class Expr;
using Exprs = std::vector<Expr>;
using Tensors = std::vector<sn::Tensor>;
using Ints = std::vector<std::int64_t>;

struct Array {
  Ints shape;
  DType dtype;
  // In row-major order. A computed narrow float is held at float32 precision, as a fused kernel holds it.
  std::vector<Range> elements;
  bool weak = false;
};

struct Recipe {
  // The call's name and its arguments other than tensors, for printing.
  std::string text;
  Exprs operands;
  std::function<sn::Tensor(const Tensors& operands, sn::Device device)> build;
  // An argument, when the expression becomes a jit function.
  bool is_input = false;
};

class Expr {
 public:
  Expr(Array array, Recipe recipe);
  // Weak scalars.
  Expr(bool value);
  Expr(int value) : Expr(std::int64_t{value}) {}
  Expr(std::int64_t value);
  Expr(double value);

  const Array& array() const { return *array_; }
  const Recipe& recipe() const { return *recipe_; }
  const Ints& shape() const { return array_->shape; }
  std::int64_t ndim() const { return std::ssize(shape()); }
  DType dtype() const { return array_->dtype; }
  // Expressions are built with sinter in the order in which they were made, which matters to writes.
  std::int64_t serial() const { return serial_; }

 private:
  std::shared_ptr<const Array> array_;
  std::shared_ptr<const Recipe> recipe_;
  std::int64_t serial_;
};

inline sn::Axes listed_or_all(const Ints& axes) { return axes.empty() ? sn::Axes() : sn::Axes(axes); }

inline std::size_t axis_position(std::int64_t axis, std::int64_t ndim) {
  return axis < 0 ? axis + ndim : axis;
}

std::int64_t size_of(const Ints& shape);
Ints dense_strides(const Ints& shape);
// The offset of each element, in row-major order.
Ints offsets(const Ints& shape, const Ints& strides, std::int64_t first = 0);
std::optional<Ints> broadcast(const Ints& a, const Ints& b);
DType result_type(const Exprs& operands);

// What an operator that works in `dtype` may see of `x`, broadcast to `shape`.
std::vector<Range> as_operand(const Expr& x, DType dtype, const Ints& shape);

// Elementwise operators, by their names in sinter. operators.cpp has the table.

std::vector<std::string_view> operator_names(std::size_t arity);
// Whether PyTorch defines it for these dtypes.
bool accepts(std::string_view name, const Exprs& operands);
Expr map(std::string_view name, const Exprs& operands);

inline Expr operator-(const Expr& x) { return map("negative", {x}); }
inline Expr operator+(const Expr& a, const Expr& b) { return map("+", {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return map("-", {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return map("*", {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return map("/", {a, b}); }
inline Expr operator%(const Expr& a, const Expr& b) { return map("%", {a, b}); }
inline Expr operator<(const Expr& a, const Expr& b) { return map("<", {a, b}); }
inline Expr operator>(const Expr& a, const Expr& b) { return map(">", {a, b}); }
inline Expr abs(const Expr& x) { return map("abs", {x}); }
inline Expr exp(const Expr& x) { return map("exp", {x}); }
inline Expr log(const Expr& x) { return map("log", {x}); }

Expr where(const Expr& condition, const Expr& a, const Expr& b);
Expr clip(const Expr& x, const Expr& low, const Expr& high);
Expr astype(const Expr& x, DType dtype);
Expr bitcast(const Expr& x, DType dtype);
Expr arange(std::int64_t start, std::int64_t stop, std::int64_t step = 1);

// Views.

Expr reshape(const Expr& x, const Ints& shape);
Expr transpose(const Expr& x, const Ints& axes = {});
Expr broadcast_to(const Expr& x, const Ints& shape);
Expr slice(const Expr& x, std::int64_t axis, std::optional<std::int64_t> start,
           std::optional<std::int64_t> stop = {}, std::int64_t step = 1);
Expr flip(const Expr& x, std::int64_t axis);
Expr concat(const Exprs& pieces, std::int64_t axis);
Expr stack(const Exprs& pieces, std::int64_t axis);
Expr tile(const Expr& x, const Ints& repeats);
// One width for each axis.
Expr pad(const Expr& x, const std::vector<sn::PadWidth>& widths, const Expr& value = 0);

// Reductions, by their names in sinter. No axes means all of them.

std::vector<std::string_view> reduction_names(DType dtype);
Expr reduce(std::string_view name, const Expr& x, const Ints& axes = {},
            const sn::VarianceOptions& options = {});

Expr softmax(const Expr& x, const Ints& axes);
Expr log_softmax(const Expr& x, const Ints& axes);
Expr layer_norm(const Expr& x, const Ints& axes, const Expr& weight, const Expr& bias);
Expr rms_norm(const Expr& x, const Ints& axes, const Expr& weight);

// Matrix products, of operands with two axes or more.

inline constexpr std::array float8_formats{DType::float8_e4m3fn, DType::float8_e5m2};
// Converted to an 8-bit float, and then to float32.
Expr through_float8(const Expr& x, DType format);
Expr matmul(const Expr& a, const Expr& b);
// Of the operands in these formats, with scales of 2 and 1/4.
Expr scaled_matmul(const Expr& a, const Expr& b, std::array<DType, 2> formats);

// Scans, by their names in sinter.

inline constexpr std::array scan_names{"cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"};
Expr scan(std::string_view name, const Expr& x, std::optional<std::int64_t> axis = {},
          const sn::ScanOptions& options = {});

// Gathers and scatters. Every index must be known exactly, and in range.

using IndexList = std::vector<std::optional<Expr>>;
inline constexpr std::array all_combines{sn::Combine::set,  sn::Combine::add, sn::Combine::multiply,
                                         sn::Combine::mean, sn::Combine::min, sn::Combine::max};

Expr take(const Expr& x, const Expr& indices, std::optional<std::int64_t> axis = {},
          const sn::IndexOptions& options = {});
Expr take_along_axis(const Expr& x, const Expr& indices, std::int64_t axis);
Expr index(const Expr& x, const IndexList& list);
Expr index_add(const Expr& base, const Expr& indices, const Expr& values, std::int64_t axis = 0);
Expr put_along_axis(const Expr& base, const Expr& indices, const Expr& values, std::int64_t axis,
                    const sn::ScatterOptions& options = {});
Expr index_put(const Expr& base, const IndexList& list, const Expr& values,
               const sn::ScatterOptions& options = {});

// Writes.

// An input like this one, in fresh memory each time that it is built.
Expr writable(const Expr& input);
using View = std::function<Expr(const Expr&)>;
// What `memory` holds once `source` is assigned to `view(memory)`. The old `memory` and its views alias the
// result, so from then on nothing more may be made from them.
Expr assign(const Expr& memory, const View& view, const Expr& source);

}  // namespace test
