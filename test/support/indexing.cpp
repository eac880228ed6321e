// The reference evaluator's gathers, scatters and writes.
#include "test/support/expr.hpp"
#include "test/support/folds.hpp"
#include "test/support/places.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace test {
namespace {

// For each element of `shape`, a row-major position in the tensor that is indexed.
struct Selection {
  Ints shape;
  Ints positions;
};

std::int64_t wrapped(const Range& index, std::int64_t extent) {
  if (!index.is_exact() || index.low < -extent || index.low >= extent)
    throw std::out_of_range(fmt::format("the test indexes {} elements by {}", extent, to_string(index)));
  return static_cast<std::int64_t>(index.low) + (index.low < 0 ? extent : 0);
}

Selection select(const Ints& shape, IndexList list) {
  list.resize(shape.size());
  const Ints strides = dense_strides(shape);
  Ints common;
  Ints indexed;
  for (std::size_t axis = 0; axis < list.size(); ++axis) {
    if (!list[axis]) continue;
    common = broadcast(common, list[axis]->shape()).value();
    indexed.push_back(axis);
  }
  Ints picked(size_of(common));
  for (const std::int64_t axis : indexed) {
    const std::vector<Range> indices = as_operand(*list[axis], int64, common);
    for (std::size_t i = 0; i < picked.size(); ++i)
      picked[i] += wrapped(indices[i], shape[axis]) * strides[axis];
  }

  // The whole axes that come before the indices' shape, and those that come after it.
  const bool adjacent = !indexed.empty() && indexed.back() - indexed.front() < std::ssize(indexed);
  std::array<Ints, 2> extents;
  std::array<Ints, 2> steps;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (list[axis]) continue;
    const bool after = !adjacent || axis > indexed.front();
    extents[after].push_back(shape[axis]);
    steps[after].push_back(strides[axis]);
  }
  Selection selection;
  for (const Ints& part : {extents[0], common, extents[1]})
    selection.shape.insert(selection.shape.end(), part.begin(), part.end());
  const Ints inner = offsets(extents[1], steps[1]);
  for (const std::int64_t outer : offsets(extents[0], steps[0]))
    for (const std::int64_t middle : picked)
      for (const std::int64_t offset : inner) selection.positions.push_back(outer + middle + offset);
  return selection;
}

Selection select_on_axis(const Ints& shape, const Expr& indices, std::int64_t axis) {
  IndexList list(axis_position(axis, std::ssize(shape)));
  list.emplace_back(indices);
  return select(shape, list);
}

Selection select_along_axis(const Ints& shape, const Expr& indices, std::int64_t axis) {
  IndexList list;
  for (std::size_t other = 0; other < shape.size(); ++other) {
    Ints line(shape.size(), 1);
    line[other] = shape[other];
    list.emplace_back(reshape(arange(0, shape[other]), line));
  }
  list[axis_position(axis, std::ssize(shape))] = indices;
  return select(shape, list);
}

Array gathered(const Expr& x, const Selection& selection) {
  Array result{selection.shape, x.dtype(), {}};
  for (const std::int64_t position : selection.positions)
    result.elements.push_back(x.array().elements[position]);
  return result;
}

// A GPU's atomic addition of float32 takes subnormal terms and partial sums for zero.
bool may_flush(Row row, DType t) {
  const Format& format = format_of(float32);
  const auto has_subnormal_bits = [&](Real x) {
    return std::isfinite(x) && std::fmod(x, format.smallest_normal) != 0;
  };
  return t == float32 && !places().empty() && places().back().is_gpu() &&
         std::ranges::any_of(
             row, [&](const Range& x) { return has_subnormal_bits(x.low) || has_subnormal_bits(x.high); });
}

Range combined(Row row, sn::Combine combine, DType t) {
  if (combine == sn::Combine::set) return row.back();
  if (std::ranges::any_of(row, &Range::is_anything)) return Range::anything();
  if (combine == sn::Combine::multiply) return folded<Product>(row, t);
  if (combine == sn::Combine::min) return folded<Extreme<-1>>(row, t);
  if (combine == sn::Combine::max) return folded<Extreme<1>>(row, t);
  // The terms may be added one after another.
  const Sum sum = fed(Sum(t, false), row);
  if (!is_float(t)) {
    const auto total = static_cast<std::int64_t>(sum.value().low);
    const std::int64_t count = combine == sn::Combine::mean ? std::ssize(row) : 1;
    const std::int64_t quotient = total / count - (total % count < 0);
    return Range::exactly(quotient);
  }
  const Real flushed = may_flush(row, t) ? 2 * row.size() * format_of(t).smallest_normal : 0;
  const Range value = widen(combine == sn::Combine::mean ? sum.mean() : sum.value(), 0, flushed);
  return std::ranges::all_of(row, may_be_negative_zero) ? with_negative_zero(value) : value;
}

Array scattered(const Expr& base, const Selection& selection, const Expr& values,
                const sn::ScatterOptions& options) {
  const DType dtype = base.dtype();
  const std::vector<Range> updates =
      as_operand(values.dtype() == dtype ? values : astype(values, dtype), dtype, selection.shape);
  Array result{base.shape(), dtype, as_operand(base, dtype, base.shape())};

  std::vector<std::vector<Range>> rows(result.elements.size());
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const std::int64_t position = selection.positions[i];
    if (rows[position].empty() && options.include_self) rows[position].push_back(result.elements[position]);
    rows[position].push_back(updates[i]);
  }
  const DType t = computed_in(dtype);
  for (std::size_t i = 0; i < rows.size(); ++i)
    if (!rows[i].empty()) result.elements[i] = fit(combined(rows[i], options.combine, t), t);
  return result;
}

std::string describe(const sn::ScatterOptions& options) {
  constexpr std::array names{"set", "add", "multiply", "mean", "min", "max"};
  return fmt::format("{} {} self", names[static_cast<std::size_t>(options.combine)],
                     options.include_self ? "with" : "without");
}

std::string describe(const IndexList& list) {
  std::string text;
  for (const std::optional<Expr>& entry : list) text += entry ? " i" : " :";
  return text;
}

// The tensors of the list, and then the others.
Exprs operands_of(const IndexList& list, const Exprs& others) {
  Exprs operands;
  for (const std::optional<Expr>& entry : list)
    if (entry) operands.push_back(*entry);
  operands.insert(operands.end(), others.begin(), others.end());
  return operands;
}

sn::IndexList built_list(const IndexList& list, const Tensors& operands) {
  sn::IndexList built;
  auto next = operands.begin();
  for (const std::optional<Expr>& entry : list)
    built.push_back(entry ? std::optional(*next++) : std::nullopt);
  return built;
}

}  // namespace

Expr take(const Expr& x, const Expr& indices, std::optional<std::int64_t> axis,
          const sn::IndexOptions& options) {
  const Ints shape = axis ? x.shape() : Ints{size_of(x.shape())};
  return {gathered(x, select_on_axis(shape, indices, axis.value_or(0))),
          {"take axis " + (axis ? std::to_string(*axis) : "none"),
           {x, indices},
           [=](const Tensors& t, sn::Device) { return sn::take(t[0], t[1], axis, options); }}};
}

Expr take_along_axis(const Expr& x, const Expr& indices, std::int64_t axis) {
  return {gathered(x, select_along_axis(x.shape(), indices, axis)),
          {fmt::format("take_along_axis {}", axis), {x, indices}, [=](const Tensors& t, sn::Device) {
             return sn::take_along_axis(t[0], t[1], axis);
           }}};
}

Expr index(const Expr& x, const IndexList& list) {
  return {gathered(x, select(x.shape(), list)),
          {"index" + describe(list), operands_of(list, {x}),
           [=](const Tensors& t, sn::Device) { return sn::index(t.back(), built_list(list, t)); }}};
}

Expr index_add(const Expr& base, const Expr& indices, const Expr& values, std::int64_t axis) {
  return {scattered(base, select_on_axis(base.shape(), indices, axis), values, {.combine = sn::Combine::add}),
          {fmt::format("index_add axis {}", axis),
           {base, indices, values},
           [=](const Tensors& t, sn::Device) { return sn::index_add(t[0], t[1], t[2], axis); }}};
}

Expr put_along_axis(const Expr& base, const Expr& indices, const Expr& values, std::int64_t axis,
                    const sn::ScatterOptions& options) {
  return {
      scattered(base, select_along_axis(base.shape(), indices, axis), values, options),
      {fmt::format("put_along_axis {}, {}", axis, describe(options)),
       {base, indices, values},
       [=](const Tensors& t, sn::Device) { return sn::put_along_axis(t[0], t[1], t[2], axis, options); }}};
}

Expr index_put(const Expr& base, const IndexList& list, const Expr& values,
               const sn::ScatterOptions& options) {
  return {scattered(base, select(base.shape(), list), values, options),
          {fmt::format("index_put{}, {}", describe(list), describe(options)),
           operands_of(list, {base, values}), [=](const Tensors& t, sn::Device) {
             return sn::index_put(t.end()[-2], built_list(list, t), t.back(), options);
           }}};
}

Expr writable(const Expr& input) {
  const auto build = [input](const Tensors&, sn::Device device) {
    sn::Tensor copy = sn::astype(input.recipe().build({}, device), input.dtype());
    sn::eval(copy);
    return copy;
  };
  return {input.array(), {"writable copy of " + input.recipe().text, {}, build, true}};
}

Expr assign(const Expr& memory, const View& view, const Expr& source) {
  const Expr positions = view(reshape(arange(0, size_of(memory.shape())), memory.shape()));
  const std::vector<Range> values =
      as_operand(astype(source, memory.dtype()), memory.dtype(), positions.shape());
  Array result = memory.array();
  for (std::size_t i = 0; i < values.size(); ++i)
    result.elements[static_cast<std::size_t>(positions.array().elements[i].low)] = values[i];
  return {std::move(result), {"assign", {memory, view(memory), source}, [](const Tensors& t, sn::Device) {
                                sn::assign(t[1], t[2]);
                                return t[0];
                              }}};
}

}  // namespace test
