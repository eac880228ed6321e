// The nodes of Eigen::Tensor expressions that rearrange elements.
#pragma once

#include <sinter/detail/eigen/tensor.hpp>

namespace sinter::detail::eigen {

template <std::size_t N>
bool any_below(const Extents<N>& values, std::int64_t least) {
  for (const std::int64_t value : values)
    if (value < least) return true;
  return false;
}

template <class Sizes, class X>
struct Rule<Eigen::TensorReshapingOp<Sizes, X>> : Unary<View, Inner> {
  template <class E>
  static auto shape(const E& node) {
    const auto before = shape_of(node.expression());
    const auto after = extents_from<rank_of<E>>(node.dimensions());
    if (any_below(after, 0) || count_of(after) != count_of(before))
      refuse_shape("reshape", "the number of elements must stay the same", after, before);
    return after;
  }
  template <class E>
  static Id record(Recording& recording, const E& node, Id x) {
    return recording.apply(Op::reshape, result_of<X>, {x},
                           prefixed(is_column_major<X>, extents_from<rank_of<E>>(node.dimensions())));
  }
};

template <class Counts, class X>
struct Rule<Eigen::TensorBroadcastingOp<Counts, X>> : Unary<Known, Inner> {
  static auto shape(const auto& node) {
    auto shape = shape_of(node.expression());
    const auto counts = extents_from<rank_of<X>>(node.broadcast());
    if (any_below(counts, 0)) refuse_shape("broadcast", "no count may be negative", counts, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= counts[axis];
    return shape;
  }
  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(Op::repeat, result_of<X>, {x}, prefixed(is_column_major<X>, shape(node)));
  }
};

// Its rule has `order(node)`.
struct Permutation : Unary<View, Inner> {
  template <class E>
  static auto shape(const E& node) {
    const auto before = shape_of(node.expression());
    auto after = Rule<E>::order(node);
    without("shuffle", before, after);
    for (std::int64_t& axis : after) axis = before[axis];
    return after;
  }
  template <class E>
  static Id record(Recording& recording, const E& node, Id x) {
    return recording.apply(Op::permute, result_of<E>, {x}, Rule<E>::order(node));
  }
};

template <class Order, class X>
struct Rule<Eigen::TensorShufflingOp<Order, X>> : Permutation {
  static auto order(const auto& node) { return extents_from<rank_of<X>>(node.shufflePermutation()); }
};

template <class X>
struct Rule<Eigen::TensorLayoutSwapOp<X>> : Permutation {
  static auto order(const auto& /*node*/) {
    Extents<rank_of<X>> axes{};
    for (std::size_t i = 0; i < axes.size(); ++i) axes[i] = std::ssize(axes) - 1 - i;
    return axes;
  }
};

struct Range {
  std::int64_t start;
  std::int64_t count;
  std::int64_t step = 1;
};

// Its rule has `range(node, axis, the operand's shape)`.
struct Window : Unary<View, Inner> {
  static constexpr bool skips = true;

  template <class E>
  static auto shape(const E& node) {
    const auto whole = shape_of(node.expression());
    Extents<rank_of<E>> part{};
    for (std::size_t axis = 0; axis < part.size(); ++axis)
      part[axis] = Rule<E>::range(node, axis, whole).count;
    return part;
  }
  template <class E>
  static Id record(Recording& recording, const E& node, Id x) {
    const auto whole = shape_of(node.expression());
    Extents<3 * rank_of<E>> ranges{};
    for (std::size_t axis = 0, next = 0; axis < whole.size(); ++axis) {
      const auto [start, count, step] = Rule<E>::range(node, axis, whole);
      for (const std::int64_t value : {start, count, step}) ranges[next++] = value;
    }
    return recording.apply(Op::window, result_of<E>, {x}, ranges);
  }
};

template <class Starts, class Sizes, class X>
struct Rule<Eigen::TensorSlicingOp<Starts, Sizes, X>> : Window {
  static Range range(const auto& node, std::size_t axis, Integers whole) {
    const Range range{static_cast<std::int64_t>(node.startIndices()[axis]),
                      static_cast<std::int64_t>(node.sizes()[axis])};
    if (range.start < 0 || range.count < 0 || range.count > whole[axis] - range.start)
      refuse_shape("slice", "each axis, start and size must lie within the tensor",
                   Extents<3>{static_cast<std::int64_t>(axis), range.start, range.count}, whole);
    return range;
  }
};

template <class Starts, class Stops, class Steps, class X>
struct Rule<Eigen::TensorStridingSlicingOp<Starts, Stops, Steps, X>> : Window {
  static Range range(const auto& node, std::size_t axis, Integers whole) {
    const auto steps = extents_from<rank_of<X>>(node.strides());
    const std::int64_t step = steps[axis], back = step < 0;
    if (step == 0) refuse_shape("stridedSlice", "no stride may be 0", steps, whole);
    const auto start = std::clamp<std::int64_t>(node.startIndices()[axis], -back, whole[axis] - back);
    const auto stop = std::clamp<std::int64_t>(node.stopIndices()[axis], -back, whole[axis] - back);
    const bool is_empty = back ? start <= stop : start >= stop;
    return {start, is_empty ? 0 : (stop - start + (back ? 1 : -1)) / step + 1, step};
  }
};

template <class Steps, class X>
struct Rule<Eigen::TensorStridingOp<Steps, X>> : Window {
  static Range range(const auto& node, std::size_t axis, Integers whole) {
    const auto steps = extents_from<rank_of<X>>(node.strides());
    if (steps[axis] < 1) refuse_shape("stride", "each stride must be positive", steps, whole);
    return {0, whole[axis] == 0 ? 0 : (whole[axis] - 1) / steps[axis] + 1, steps[axis]};
  }
};

template <class Flags, class X>
struct Rule<Eigen::TensorReverseOp<Flags, X>> : Window {
  static constexpr bool skips = false;

  static Range range(const auto& node, std::size_t axis, Integers whole) {
    return node.reverse()[axis] ? Range{whole[axis] - 1, whole[axis], -1} : Range{0, whole[axis]};
  }
};

template <Eigen::Index Axis, class X>
struct Rule<Eigen::TensorChippingOp<Axis, X>> : Unary<View, Inner> {
  static constexpr bool skips = true;

  static auto shape(const auto& node) {
    const auto whole = shape_of(node.expression());
    const auto rest = without("chip", whole, Extents<1>{node.dim()});
    if (node.offset() < 0 || node.offset() >= whole[node.dim()])
      refuse_shape("chip", "the offset must lie within the axis", Extents<2>{node.offset(), node.dim()},
                   whole);
    return rest;
  }
  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(Op::chip, result_of<X>, {x}, Extents<2>{node.dim(), node.offset()});
  }
};

template <class Widths, class X>
struct Rule<Eigen::TensorPaddingOp<Widths, X>> : Unary<Known, Inner> {
  static auto widths(const auto& node) {
    Extents<2 * rank_of<X>> widths{};
    for (std::size_t axis = 0; axis < rank_of<X>; ++axis) {
      widths[2 * axis] = node.padding()[axis].first;
      widths[2 * axis + 1] = node.padding()[axis].second;
    }
    return widths;
  }
  static auto shape(const auto& node) {
    auto shape = shape_of(node.expression());
    const auto added = widths(node);
    if (any_below(added, 0)) refuse_shape("pad", "no width may be negative", added, shape);
    for (std::size_t i = 0; i < added.size(); ++i) shape[i / 2] += added[i];
    return shape;
  }
  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(Op::pad, result_of<X>, {x, record_number(recording, node.padding_value())},
                           widths(node));
  }
};

template <class Axis, class A, class B>
struct Rule<Eigen::TensorConcatenationOp<Axis, A, B>> : View {
  static auto operands(const auto& node, const auto& visit) {
    return visit(node.lhsExpression(), node.rhsExpression());
  }
  static auto shape(const auto& node) {
    auto shape = shape_of(node.lhsExpression());
    const auto other = shape_of(node.rhsExpression());
    const Extents<1> axis{static_cast<std::int64_t>(node.axis())};
    if (!same_extents(without("concatenate", shape, axis), without("concatenate", other, axis)))
      refuse_shape("concatenate", "the shapes may differ only along the axis", other, shape);
    shape[axis[0]] += other[axis[0]];
    return shape;
  }
  static Id record(Recording& recording, const auto& node, Id a, Id b) {
    return recording.apply(Op::concat, result_of<A>, {a, b},
                           Extents<1>{static_cast<std::int64_t>(node.axis())});
  }
};

}  // namespace sinter::detail::eigen
