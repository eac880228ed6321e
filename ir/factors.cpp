#include "ir/factors.hpp"

#include "ir/float8.hpp"
#include "ir/loop_order.hpp"
#include "ir/product.hpp"
#include "ir/split.hpp"

#include <numeric>

namespace sinter::ir {
namespace {

constexpr int sector_bytes = 32;
constexpr int long_row_bytes = 1024;

std::span<const Dimension> batch_of(const Schedule& schedule) {
  return std::span(schedule.parallel).first(schedule.parallel.size() - 2);
}

const Dimension& side_of(const Schedule& schedule, int side) { return schedule.parallel.end()[side - 2]; }

Product product_of(const Kernel& kernel, const Schedule& schedule) {
  return product_over(kernel, side_of(schedule, 0).axes, side_of(schedule, 1).axes).value();
}

// A factor before it was widened.
struct Narrow {
  ValueId value;
  DType dtype;
};

Narrow narrow_factor(const Kernel& kernel, const Schedule& schedule, int side) {
  const Product product = product_of(kernel, schedule);
  const ValueId factor = side == 0 ? product.left : product.right;
  // An 8-bit float is known by the arithmetic that decodes it.
  for (const ValueId code : kernel.needed_for({factor})) {
    if (kernel.dtype(code) != DType::uint8) continue;
    Kernel scratch = kernel;
    for (const DType format : {DType::float8_e4m3fn, DType::float8_e5m2})
      if (decoded({&scratch, code}, format).id == factor) return {code, format};
  }
  const Value& value = kernel.values[factor];
  const bool widens = value.kind == ValueKind::op && value.op == Op::cast && value.dtype == DType::float32 &&
                      is_narrow_float(kernel.dtype(value.operands[0]));
  const ValueId narrow = widens ? value.operands[0] : factor;
  return {narrow, kernel.dtype(narrow)};
}

// Nothing if its axes do not continue one another.
std::optional<std::int64_t> stride_along(const Kernel& kernel, const Index& index,
                                         const Dimension& dimension) {
  const auto breaks = [&](int outer, int inner) {
    return index.coefficient(outer) != index.coefficient(inner) * kernel.axes[inner].extent;
  };
  if (std::ranges::adjacent_find(dimension.axes, breaks) != dimension.axes.end()) return std::nullopt;
  return index.coefficient(dimension.axes.back());
}

// The matrix at this index, if it has a stride of 1 along `inner`.
std::optional<PlacedMatrix> matrix_at(const Kernel& kernel, const Schedule& schedule, int buffer,
                                      const Index& index, const Dimension& outer, const Dimension& inner) {
  if (!kernel.indices.is_affine(index) || stride_along(kernel, index, inner) != 1) return std::nullopt;
  MatrixSizes::Layout layout{index.constant, stride_along(kernel, index, outer).value_or(0), {}};
  if (layout.pitch < inner.extent) return std::nullopt;
  std::int64_t common = std::gcd(layout.offset, layout.pitch);
  const std::span batch = batch_of(schedule);
  for (std::size_t k = 0; k < batch.size(); ++k) {
    layout.batch_strides[k] = stride_along(kernel, index, batch[batch.size() - 1 - k]).value_or(-1);
    if (layout.batch_strides[k] < 0) return std::nullopt;
    common = std::gcd(common, layout.batch_strides[k]);
  }
  const auto& [id, dtype, aligned] = kernel.buffers[buffer];
  const auto alignment = std::gcd(common * bytes_of(dtype), std::min(aligned, window_bytes));
  return PlacedMatrix{{buffer, dtype, false, static_cast<int>(alignment)}, layout};
}

// A dense array over these axes, whose rows start at whole sectors, or at whole stages if they are long.
struct Padded {
  std::vector<int> outer;
  const Dimension& inner;
  DType dtype;

  std::int64_t pitch() const {
    const std::int64_t bytes = inner.extent * bytes_of(dtype);
    return round_up(bytes, bytes < long_row_bytes ? sector_bytes : stage_bytes) / bytes_of(dtype);
  }
  std::int64_t elements(const Kernel& kernel) const { return dimension_of(kernel, outer).extent * pitch(); }
  Index place(const Kernel& kernel) const {
    return kernel.position(outer) * pitch() + kernel.position(inner.axes);
  }
  std::vector<int> axes() const {
    std::vector<int> all = outer;
    std::ranges::copy(inner.axes, std::back_inserter(all));
    return all;
  }
};

// What cannot be read or written where it lies.
class Detours {
 public:
  Detours(const Kernel& kernel, const Schedule& schedule, const Limits& limits)
      : kernel_(kernel), schedule_(schedule), dtypes_(multiplied_dtypes(kernel, schedule, limits)) {}

  // It lies along the depth.
  std::optional<Padded> copy(int side) const {
    if (can_be_read(side)) return std::nullopt;
    return Padded{outer_axes(kernel_.values[narrow_factor(kernel_, schedule_, side).value].axes, side),
                  schedule_.reduced.back(), dtypes_[side]};
  }

  std::optional<Padded> sums() const {
    if (!schedule_.library || library_can_store()) return std::nullopt;
    return Padded{outer_axes(~Variables{0}, 0), side_of(schedule_, 1), kernel_.dtype(handed_over())};
  }

  // The sum, or its rounding if nothing needs more than that.
  ValueId handed_over() const {
    const ValueId sum = product_of(kernel_, schedule_).sum;
    const auto is_part = [&](const Value& value) {
      return value.kind == ValueKind::part && value.operands[0] == sum;
    };
    const auto part =
        static_cast<ValueId>(std::ranges::find_if(kernel_.values, is_part) - kernel_.values.begin());
    const auto reads_part = [&](const Value& value) { return std::ranges::count(value.inputs, part) > 0; };
    const auto reader = std::ranges::find_if(kernel_.values, reads_part);
    const bool is_only_rounded = std::ranges::count_if(kernel_.values, reads_part) == 1 &&
                                 std::ranges::count(kernel_.stores, part, &Store::value) == 0 &&
                                 reader->kind == ValueKind::op && reader->op == Op::cast &&
                                 library_gives(reader->dtype);
    return is_only_rounded ? static_cast<ValueId>(reader - kernel_.values.begin()) : part;
  }

 private:
  // The library takes any alignment, but then leaves its tensor cores idle: bfloat16 [4096, 50257] times
  // [50257, 768] took 24 ms so on an H100, and 3.4 ms with a copy.
  bool is_aligned(const MatrixProduct::Matrix& matrix) const {
    return matrix.alignment == window_bytes || bytes_of(dtypes_[0]) > 2;
  }

  // Tensor cores transpose only 16-bit factors.
  bool can_be_read(int side) const {
    const std::optional<PlacedMatrix> placed = factor_matrix(kernel_, schedule_, side);
    return placed && placed->matrix.dtype == dtypes_[side] && is_aligned(placed->matrix) &&
           (placed->matrix.along_depth || !is_float8(dtypes_[side]));
  }

  bool library_gives(DType dtype) const {
    if (is_float8(dtypes_[0])) return is_narrow_float(dtype) || dtype == DType::float32;
    return dtype == dtypes_[0] || dtype == compute_type(dtypes_[0]);
  }

  bool library_can_store() const {
    const std::optional<PlacedMatrix> placed = result_matrix(kernel_, schedule_);
    return placed && library_gives(placed->matrix.dtype) && is_aligned(placed->matrix);
  }

  // The batch dimensions that have any of these axes, and one side.
  std::vector<int> outer_axes(Variables varying, int side) const {
    const auto varies = [&](int axis) { return (varying & bit(axis)) != 0; };
    std::vector<int> axes;
    for (const Dimension& dimension : batch_of(schedule_))
      if (std::ranges::any_of(dimension.axes, varies))
        std::ranges::copy(dimension.axes, std::back_inserter(axes));
    std::ranges::copy(side_of(schedule_, side).axes, std::back_inserter(axes));
    return axes;
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  std::array<DType, 2> dtypes_;
};

class Stager {
 public:
  Stager(const Kernel& kernel, const Schedule& schedule, const Limits& limits, StageBuffers& buffers)
      : kernel_(kernel),
        schedule_(schedule),
        buffers_(buffers),
        product_(product_of(kernel, schedule)),
        detours_(kernel, schedule, limits),
        main_(kernel.axes),
        to_main_(kernel, main_) {}

  std::vector<Stage> run() && {
    const State factors{factor(0, product_.left), factor(1, product_.right)};
    to_main_.replace(product_.sum, main_.combine(ValueKind::reduce, Combiner::sum, factors));
    std::optional<Stage> rest;
    if (const std::optional<Padded> sums = detours_.sums()) {
      rest = store_for_later(*sums);
    } else {
      to_main_.copy_all_stores();
    }
    if (schedule_.chunks() > 1) {
      std::ranges::move(split_rows(main_, schedule_, buffers_), std::back_inserter(stages_));
    } else {
      stages_.push_back({std::move(main_), schedule_});
    }
    if (rest) stages_.push_back(std::move(*rest));
    return std::move(stages_);
  }

 private:
  Expr factor(int side, ValueId value) {
    const std::optional<Padded> padded = detours_.copy(side);
    if (!padded) return to_main_.copy(value);
    const DType dtype = padded->dtype;
    const Buffer copy = buffers_.make(stored_type(dtype), padded->elements(kernel_));
    const Index place = padded->place(kernel_);

    auto [copying, coordinates] = kernel_along(padded->axes());
    KernelCopier to_copying(kernel_, copying, std::move(coordinates));
    const Expr element = is_float8(dtype) ? to_copying.copy(narrow_factor(kernel_, schedule_, side).value)
                                          : cast(to_copying.copy(value), dtype);
    copying.stores.push_back({copying.buffer(copy), to_copying.copy(place), element.id});
    stages_.push_back({order_loops(copying), {}, "copy", "the product cannot read a factor where it lies"});
    const Expr loaded = main_.load(copy, place);
    return is_float8(dtype) ? decoded(loaded, dtype) : cast(loaded, kernel_.dtype(value));
  }

  Stage store_for_later(const Padded& padded) {
    const ValueId handed = detours_.handed_over();
    const Buffer sums = buffers_.make(padded.dtype, padded.elements(kernel_));
    const Index place = padded.place(kernel_);
    main_.stores.push_back({main_.buffer(sums), place, to_main_.copy(handed).id});

    auto [rest, coordinates] = kernel_along(padded.axes());
    KernelCopier to_rest(kernel_, rest, std::move(coordinates));
    to_rest.use(handed, rest.load(sums, to_rest.copy(place)));
    to_rest.copy_all_stores();
    return {order_loops(rest), {}, "epilogue", "the library only multiplies"};
  }

  // A pointwise kernel, and where the original's axes are in it.
  std::pair<Kernel, std::vector<Index>> kernel_along(std::span<const int> axes) const {
    std::vector<Axis> own;
    std::vector<Index> coordinates(kernel_.axes.size());
    for (const int axis : axes) {
      coordinates[axis] = Kernel::coordinate(static_cast<int>(own.size()));
      own.push_back({kernel_.axes[axis].extent});
    }
    return {Kernel(std::move(own)), std::move(coordinates)};
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  StageBuffers& buffers_;
  Product product_;
  Detours detours_;
  Kernel main_;
  KernelCopier to_main_;
  std::vector<Stage> stages_;
};

}  // namespace

std::optional<PlacedMatrix> factor_matrix(const Kernel& kernel, const Schedule& schedule, int side) {
  const auto [value, dtype] = narrow_factor(kernel, schedule, side);
  const Value& load = kernel.values[value];
  if (load.kind != ValueKind::load || !load.operands.empty()) return std::nullopt;
  const Dimension &own = side_of(schedule, side), &depth = schedule.reduced.back();
  for (const bool along_depth : {true, false}) {
    std::optional<PlacedMatrix> placed =
        matrix_at(kernel, schedule, static_cast<int>(load.number), load.index, along_depth ? own : depth,
                  along_depth ? depth : own);
    if (!placed) continue;
    placed->matrix.dtype = dtype;
    placed->matrix.along_depth = along_depth;
    return placed;
  }
  return std::nullopt;
}

std::optional<PlacedMatrix> result_matrix(const Kernel& kernel, const Schedule& schedule) {
  if (kernel.stores.size() != 1 || kernel.stores.front().condition != always) return std::nullopt;
  const Store& store = kernel.stores.front();
  const Value* value = &kernel.values[store.value];
  if (value->kind == ValueKind::op && value->op == Op::cast) value = &kernel.values[value->operands[0]];
  if (value->kind != ValueKind::part || kernel.updates_in_place()) return std::nullopt;
  return matrix_at(kernel, schedule, store.buffer, store.index, side_of(schedule, 0), side_of(schedule, 1));
}

std::array<DType, 2> multiplied_dtypes(const Kernel& kernel, const Schedule& schedule, const Limits& limits) {
  const DType a = narrow_factor(kernel, schedule, 0).dtype, b = narrow_factor(kernel, schedule, 1).dtype;
  const auto both = [&](DType dtype) {
    if (dtype == DType::bfloat16 && schedule.library && !limits.library_takes_bfloat16)
      dtype = DType::float32;
    return std::array{dtype, dtype};
  };
  if (is_float8(a) && is_float8(b)) {
    const bool suit_library = limits.library_takes_float8 && (a != b || a == DType::float8_e4m3fn) &&
                              schedule.reduced.back().extent % window_bytes == 0 &&
                              side_of(schedule, 1).extent % window_bytes == 0;
    return !schedule.library || suit_library ? std::array{a, b} : both(DType::float16);
  }
  if (is_float8(a) || is_float8(b)) return both(is_float8(a) ? b : a);
  return both(a == b ? a : DType::float32);
}

std::array<std::int64_t, 3> staged_bytes(const Kernel& kernel, const Schedule& schedule,
                                         const Limits& limits) {
  const Detours detours(kernel, schedule, limits);
  const auto bytes = [&](const std::optional<Padded>& array) {
    return array ? array->elements(kernel) * bytes_of(array->dtype) : 0;
  };
  return {bytes(detours.copy(0)), bytes(detours.copy(1)), bytes(detours.sums())};
}

std::vector<Stage> stage_matrices(const Kernel& kernel, const Schedule& schedule, const Limits& limits,
                                  StageBuffers& buffers) {
  return Stager(kernel, schedule, limits, buffers).run();
}

}  // namespace sinter::ir
