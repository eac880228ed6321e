#include "lib/export/signature.hpp"

#include "jit/temporaries.hpp"
#include "lib/primitives.hpp"
#include "lib/trace.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace sinter::lib {
namespace {

using runtime::Archive;

constexpr Name exporting = "export_to";
constexpr Name calling = "ExportedFunction";

Archive::Size range_of(const DynamicSize& size) {
  const std::int64_t least = size.least, most = size.most, step = size.step;
  if (least < 0 || most < least || step < 1 || size.axes.empty())
    throw ValueError(
        fmt::format("{}: a dynamic size needs some axes, 0 <= least <= most, and a positive step, but one "
                    "has {} axes and "
                    "goes from {} to {} in steps of {}",
                    exporting, size.axes.size(), least, most, step));
  return {least, step, std::min((most - least) / step, runtime::max_cases) + 1};
}

void mark(std::span<const Tensor* const> examples, const TensorAxis& marked, int size, Archive& archive) {
  const TensorImpl& wanted = impl_of(exporting, marked.tensor);
  bool is_found = false;
  for (std::size_t k = 0; k < examples.size(); ++k) {
    if (&impl_of(exporting, *examples[k]) != &wanted) continue;
    is_found = true;
    Archive::Extent& extent =
        archive.arguments[k].shape[check_axis(exporting, marked.axis, wanted.shape.size())];
    if (extent.size >= 0)
      throw ValueError(
          fmt::format("{}: axis {} of argument {} is marked twice", exporting, std::int64_t{marked.axis}, k));
    extent = {size, 0};
  }
  if (!is_found)
    throw ValueError(fmt::format("{}: a tensor of shape {} has a dynamic axis, but is none of the arguments",
                                 exporting, to_string(wanted.shape)));
  const bool is_flipped = std::ranges::any_of(wanted.strides, [](std::int64_t stride) { return stride < 0; });
  if (wanted.size() > 0 && (is_flipped || !is_dense(wanted.shape, wanted.strides)))
    throw ValueError(fmt::format(
        "{}: a tensor with a dynamic axis must be dense and not flipped, but one has shape {} and strides {}",
        exporting, to_string(wanted.shape), to_string(wanted.strides)));
}

std::string describe(const Archive::Argument& argument) {
  if (argument.is_number) return fmt::format("a number of {}", to_string(argument.dtype));
  std::vector<std::string> extents;
  for (const auto& [size, fixed] : argument.shape)
    extents.push_back(size < 0 ? fmt::to_string(fixed) : fmt::format("n{}", size));
  return fmt::format("{} [{}]", to_string(argument.dtype), fmt::join(extents, ", "));
}

std::string describe(const Archive& archive, std::size_t number) {
  const Archive::Size& size = archive.sizes[number];
  return fmt::format("n{} from {} to {}{}", number, size.least, size.most(),
                     size.step == 1 ? "" : fmt::format(" in steps of {}", size.step));
}

// An example with an axis of extent 1 may fit several orders, and then is taken for row-major if it can be.
Strides strides_like(const TensorImpl& example, const Shape& shape) {
  if (example.size() == 0 || is_row_major(example.shape, example.strides)) return row_major_strides(shape);
  return dense_strides(shape, memory_order(example.shape, std::span(&example.strides, 1)));
}

}  // namespace

// The size with the most values goes last, so that neighbouring cases differ in little.
void describe_arguments(std::span<const Tensor* const> examples, const ExportOptions& options,
                        Archive& archive) {
  for (const Tensor* example : examples) {
    TensorImpl& impl = impl_of(exporting, *example);
    const int alignment = std::max(alignment_at(impl, impl.reach().begin), ir::bytes_of(impl.dtype()));
    Archive::Argument& argument =
        archive.arguments.emplace_back(Archive::Argument{impl.dtype(), impl.is_weak, alignment});
    for (const std::int64_t extent : example->shape()) argument.shape.push_back({.fixed = extent});
  }
  std::vector<DynamicSize> sizes = options.dynamic;
  std::ranges::stable_sort(sizes, {}, [](const DynamicSize& size) { return range_of(size).count; });
  for (const DynamicSize& size : sizes) {
    for (const TensorAxis& axis : size.axes)
      mark(examples, axis, static_cast<int>(archive.sizes.size()), archive);
    archive.sizes.push_back(range_of(size));
    if (count_cases(archive) > runtime::max_cases)
      throw ValueError(
          fmt::format("{}: each choice of the dynamic sizes is planned, and there may be {} of them; narrow "
                      "a range, or give "
                      "it a step",
                      exporting, runtime::max_cases));
  }
}

std::int64_t count_cases(const Archive& archive) {
  std::int64_t cases = 1;
  for (const Archive::Size& size : archive.sizes) cases *= size.count;
  return cases;
}

Dims sizes_of(const Archive& archive, std::int64_t which_case) {
  Dims sizes(archive.sizes.size(), 0);
  for (auto k = sizes.size(); k-- > 0; which_case /= archive.sizes[k].count)
    sizes[k] = archive.sizes[k].least + which_case % archive.sizes[k].count * archive.sizes[k].step;
  return sizes;
}

std::vector<Tensor> arguments_for(const Archive& archive, std::span<const Tensor* const> examples,
                                  const Dims& sizes) {
  std::vector<Tensor> arguments;
  for (std::size_t k = 0; k < examples.size(); ++k) {
    const auto& [dtype, is_number, alignment, extents] = archive.arguments[k];
    if (is_number) {
      arguments.push_back(literal({dtype}));
      continue;
    }
    const TensorImpl& example = impl_of(exporting, *examples[k]);
    Shape shape;
    for (const auto& [size, fixed] : extents) shape.push_back(size < 0 ? fixed : sizes[size]);
    check_shape(exporting, shape);
    const bool is_dynamic =
        std::ranges::any_of(extents, [](Archive::Extent extent) { return extent.size >= 0; });
    const Strides strides = is_dynamic ? strides_like(example, shape) : example.strides;
    const Reach reach = reach_of(shape, strides);
    if (reach.size() > runtime::max_allocation / ir::bytes_of(dtype))
      throw ShapeError(
          fmt::format("{}: an argument of shape {} would fit no memory", exporting, to_string(shape)));
    const std::int64_t lead = alignment / ir::bytes_of(dtype);
    arguments.push_back(view(exporting, placeholder({lead + reach.size()}, dtype, examples[k]->device()),
                             shape, strides, lead - reach.begin));
  }
  return arguments;
}

std::uint32_t case_of(const Archive& archive, std::span<const Tensor> arguments) {
  if (arguments.size() != archive.arguments.size())
    throw ValueError(fmt::format("{}: takes {} arguments, but was given {}. It takes {}", calling,
                                 archive.arguments.size(), arguments.size(), signature_of(archive)));
  Dims sizes(archive.sizes.size(), -1);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Archive::Argument& wanted = archive.arguments[k];
    TensorImpl& given = impl_of(calling, arguments[k]);
    const auto refusal = [&](std::string_view more = {}) {
      const std::string actual = given.is_weak ? "a number of " + to_string(given.dtype())
                                               : to_string(given.dtype()) + " " + to_string(given.shape);
      return fmt::format("{}: argument {} must be {}{}, but is {}", calling, k, describe(wanted), more,
                         actual);
    };
    if (wanted.is_number ? !given.is_weak || ir::category_of(given.dtype()) > ir::category_of(wanted.dtype)
                         : given.is_weak || given.dtype() != wanted.dtype)
      throw DTypeError(refusal());
    if (given.shape.size() != wanted.shape.size()) throw ShapeError(refusal());
    for (std::size_t axis = 0; axis < given.shape.size(); ++axis) {
      const auto [number, fixed] = wanted.shape[axis];
      const std::int64_t extent = given.shape[axis];
      if (number < 0 && extent != fixed) throw ShapeError(refusal());
      if (number < 0) continue;
      const Archive::Size& size = archive.sizes[number];
      if (sizes[number] >= 0 && extent != sizes[number])
        throw ShapeError(refusal(fmt::format(" with n{} = {} as before", number, sizes[number])));
      if (extent < size.least || extent > size.most() || (extent - size.least) % size.step != 0)
        throw ShapeError(refusal(" with " + describe(archive, number)));
      sizes[number] = extent;
    }
  }
  std::int64_t which = 0;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    const Archive::Size& size = archive.sizes[k];
    which = which * size.count + std::max<std::int64_t>(sizes[k] - size.least, 0) / size.step;
  }
  return static_cast<std::uint32_t>(which);
}

std::string signature_of(const Archive& archive) {
  std::vector<std::string> arguments;
  for (const Archive::Argument& argument : archive.arguments) arguments.push_back(describe(argument));
  std::string text = fmt::format("({})", fmt::join(arguments, ", "));
  for (std::size_t k = 0; k < archive.sizes.size(); ++k) text += ", " + describe(archive, k);
  return text;
}

}  // namespace sinter::lib
