// Broadcasting, promotion and conversion in the reference evaluator.
#include "test/support/expr.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

namespace test {
namespace {

std::int64_t next_serial() {
  static std::atomic<std::int64_t> count;
  return count++;
}

template <class T>
Expr weak_scalar(T value) {
  const std::string text =
      to_string(static_cast<Real>(value)) + (std::is_floating_point_v<T> ? " (float)" : "");
  return {{{}, sn::dtype_of<T>, {Range::exactly(value)}, true},
          {text, {}, [value](const Tensors&, sn::Device) { return sn::Tensor(value); }}};
}

// Fusion decides whether a narrow intermediate is rounded, so it may be either.
Range carried(const Range& range, DType dtype) {
  const Range either = is_narrow(dtype) ? hull(range, fit(range, dtype)) : range;
  const bool may_overflow = !either.is_exact() && (std::isinf(either.low) || std::isinf(either.high));
  return may_overflow ? Range::anything() : either;
}

Range cast(const Range& range, DType from, DType to) {
  if (range.is_anything()) return range;
  if (is_float(to)) return fit(range, to);
  if (!range.is_exact()) {
    const bool may_be_either = range.low <= 0 && range.high >= 0 && range.low != range.high;
    if (to == bool_ ? may_be_either : std::trunc(range.low) != std::trunc(range.high))
      return Range::anything();
  }
  return Range::exactly(test::cast(range.low, from, to));
}

}  // namespace

Expr::Expr(Array array, Recipe recipe)
    : array_(std::make_shared<Array>(std::move(array))),
      recipe_(std::make_shared<Recipe>(std::move(recipe))),
      serial_(next_serial()) {}
Expr::Expr(bool value) : Expr(weak_scalar(value)) {}
Expr::Expr(std::int64_t value) : Expr(weak_scalar(value)) {}
Expr::Expr(double value) : Expr(weak_scalar(value)) {}

std::int64_t size_of(const Ints& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Ints dense_strides(const Ints& shape) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies());
  return strides;
}

Ints offsets(const Ints& shape, const Ints& strides, std::int64_t first) {
  Ints outer{first};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Ints inner;
    for (const std::int64_t start : outer)
      for (std::int64_t i = 0; i < shape[axis]; ++i) inner.push_back(start + i * strides[axis]);
    outer = std::move(inner);
  }
  return outer;
}

std::optional<Ints> broadcast(const Ints& a, const Ints& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Ints shape = a;
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    std::int64_t& extent = shape[a.size() - b.size() + axis];
    if (extent == 1) extent = b[axis];
    if (b[axis] != 1 && b[axis] != extent) return std::nullopt;
  }
  return shape;
}

DType result_type(const Exprs& operands) {
  // Tensors with axes, tensors with none, and weak scalars.
  std::array<std::optional<DType>, 3> ranks;
  for (const Expr& x : operands) {
    std::optional<DType>& rank = ranks[x.array().weak ? 2 : x.ndim() == 0];
    const DType dtype = x.array().weak && is_float(x.dtype()) ? float32 : x.dtype();
    rank = promote(rank.value_or(dtype), dtype);
  }
  const auto category = [](DType dtype) { return is_float(dtype) ? 2 : dtype != bool_; };
  std::optional<DType> result;
  for (const std::optional<DType>& rank : ranks)
    if (rank && (!result || category(*rank) > category(*result)))
      result = promote(result.value_or(*rank), *rank);
  return result.value();
}

std::vector<Range> as_operand(const Expr& x, DType dtype, const Ints& shape) {
  std::vector<Range> converted;
  for (const Range& element : x.array().elements) {
    const Range own = carried(element, x.dtype());
    converted.push_back(dtype == x.dtype() ? own : carried(cast(own, x.dtype(), computed_in(dtype)), dtype));
  }
  if (shape == x.shape()) return converted;

  Ints strides = dense_strides(x.shape());
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (x.shape()[axis] == 1) strides[axis] = 0;
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  std::vector<Range> spread;
  for (const std::int64_t offset : offsets(shape, strides)) spread.push_back(converted[offset]);
  return spread;
}

Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  const Ints shape = broadcast(condition.shape(), broadcast(a.shape(), b.shape()).value()).value();
  const DType dtype = result_type({a, b});
  const std::vector<Range> holds = as_operand(condition, bool_, shape);
  const std::vector<Range> otherwise = as_operand(b, dtype, shape);
  std::vector<Range> elements = as_operand(a, dtype, shape);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (!holds[i].is_exact()) elements[i] = fit(hull(elements[i], otherwise[i]), computed_in(dtype));
    if (holds[i].low == 0) elements[i] = otherwise[i];
  }
  return {{shape, dtype, elements}, {"where", {condition, a, b}, [](const Tensors& t, sn::Device) {
                                       return sn::where(t[0], t[1], t[2]);
                                     }}};
}

Expr clip(const Expr& x, const Expr& low, const Expr& high) {
  return {map("minimum", {map("maximum", {x, low}), high}).array(),
          {"clip", {x, low, high}, [](const Tensors& t, sn::Device) { return sn::clip(t[0], t[1], t[2]); }}};
}

Expr astype(const Expr& x, DType dtype) {
  std::vector<Range> elements = as_operand(x, x.dtype(), x.shape());
  for (Range& element : elements) element = cast(element, x.dtype(), dtype);
  return {{x.shape(), dtype, elements},
          {"astype", {x}, [dtype](const Tensors& t, sn::Device) { return sn::astype(t[0], dtype); }}};
}

Expr bitcast(const Expr& x, DType dtype) {
  std::vector<Range> elements;
  for (const Range& element : x.array().elements) {
    const Range stored = fit(element, x.dtype());
    if (!stored.is_exact() || std::isnan(stored.low)) {
      elements.push_back(Range::anything());
      continue;
    }
    std::array<std::byte, 8> bits{};
    store(stored.low, x.dtype(), bits.data());
    elements.push_back(Range::exactly(load(bits.data(), dtype)));
  }
  return {{x.shape(), dtype, elements},
          {"bitcast", {x}, [dtype](const Tensors& t, sn::Device) { return sn::bitcast(t[0], dtype); }}};
}

Expr arange(std::int64_t start, std::int64_t stop, std::int64_t step) {
  std::vector<Range> elements;
  for (std::int64_t i = start; step > 0 ? i < stop : i > stop; i += step)
    elements.push_back(Range::exactly(i));
  return {{{std::ssize(elements)}, int64, elements},
          {"arange " + sn::to_string({start, stop, step}), {}, [=](const Tensors&, sn::Device device) {
             return sn::arange(start, stop, step, {}, device);
           }}};
}

}  // namespace test
