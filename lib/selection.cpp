#include "lib/selection.hpp"

#include "lib/node_builder.hpp"
#include "lib/primitives.hpp"

#include <algorithm>

namespace sinter::lib {
namespace {

Strides strides_through(const Tensor& x, const Selection& selection) {
  Strides strides;
  for (const std::int64_t axis : selection.along)
    strides.push_back(axis == Selection::none || x.shape()[axis] == 1 ? 0 : x.strides()[axis]);
  return strides;
}

// The axes of the indices lie where the outermost indexed axis does, so that rows stay rows.
Dims memory_order_of(const Tensor& x, const Selection& selection) {
  std::vector<Strides> strides{strides_through(x, selection)};
  std::int64_t outermost = 0;
  for (const auto& [axis, indices] : selection.indexed) {
    if (x.shape()[axis] > 1) outermost = std::max(outermost, std::abs(x.strides()[axis]));
    strides.push_back(indices.strides());
  }
  for (std::size_t axis = 0; axis < selection.along.size(); ++axis)
    if (selection.along[axis] == Selection::none) strides[0][axis] = outermost;
  return memory_order(selection.shape, strides);
}

void read_indices(NodeBuilder& builder, ir::Node& node, const Tensor& x, const Selection& selection) {
  for (const auto& [axis, indices] : selection.indexed) {
    builder.read(indices, indices.strides());
    const std::int64_t extent = x.shape()[axis];
    node.indexed.push_back({extent, extent == 1 ? 1 : x.strides()[axis], selection.rules});
  }
}

}  // namespace

Tensor gather(const Tensor& x, const Selection& selection) {
  NodeBuilder builder(selection.name());
  builder.read(x, strides_through(x, selection));
  ir::Node node{.kind = ir::NodeKind::gather, .dtype = x.dtype()};
  read_indices(builder, node, x, selection);
  if (product(selection.shape) == 0)
    return rearranged(no_elements(x.dtype(), builder.device(), selection.shape));
  const Dims order = memory_order_of(x, selection);
  return rearranged(wrap(lazy_tensor(builder.build(std::move(node), selection.shape, order), selection.shape,
                                     dense_strides(selection.shape, order))));
}

Tensor scatter(const Tensor& base, const Selection& selection, const Tensor& values, ir::Combiner combiner) {
  const Name name = selection.name();
  const bool is_whole = product(selection.shape) > 0 && is_whole_storage(name, impl_of(name, base));
  const Tensor dense = is_whole ? base : copy(name, base, Order::like_source);
  NodeBuilder builder(name);
  const Strides strides = strides_through(dense, selection);
  builder.read(dense, strides);
  builder.read(values, values.strides());
  ir::Node node{.kind = ir::NodeKind::scatter, .dtype = base.dtype(), .combiner = combiner};
  read_indices(builder, node, dense, selection);
  if (product(selection.shape) == 0) return copy(name, dense, Order::like_source, builder.device());

  // Updates that may meet keep their row-major order.
  Dims order = memory_order_of(dense, selection);
  std::int64_t next = 0;
  for (std::int64_t& axis : order) {
    if (strides[axis] != 0) continue;
    while (strides[next] != 0) ++next;
    axis = next++;
  }
  return wrap(
      lazy_tensor(builder.build(std::move(node), selection.shape, order), dense.shape(), dense.strides()));
}

}  // namespace sinter::lib
