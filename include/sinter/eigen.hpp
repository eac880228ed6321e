// Fusion for Eigen's Array, Matrix and Tensor, by changing the left side of an assignment. Eigen is used as
// it is, and its Tensor module may be included before this header, after it, or not at all.
#pragma once

// IWYU pragma: begin_exports
#include <sinter/background.hpp>
#include <sinter/eigen/options.hpp>
#include <sinter/sinter.hpp>
// IWYU pragma: end_exports
#include <sinter/detail/eigen/left_side.hpp>
#include <sinter/detail/eigen/map.hpp>

namespace sinter {

/// `fused(target) = expression`, and likewise `+=`, `-=`, `*=` and `/=`. Each means what it does in Eigen,
/// except that the right side sees the old values wherever it overlaps the target.
template <class Target>
[[nodiscard]] auto fused(Target&& target, const EigenOptions& options = {}) {
  return detail::eigen::LeftSide(target, {.settings = {.options = options}});
}

/// Statements that run as one graph, with the meaning that they have in sequence:
///
///     batch(a) = ...;  batch(b) += ...;  batch.run();
///
/// A statement runs at some time between its line and `run`. Until then its arrays must stay alive, and be
/// used by nothing but the batch's statements. Those that have not run when the batch dies never do.
class EigenBatch {
 public:
  explicit EigenBatch(const EigenOptions& options = {}) : EigenBatch(EigenDevice{.options = options}) {}
  explicit EigenBatch(const EigenDevice& device)
      : recording_(device),
        rehearsal_(device.options.background ? std::make_unique<detail::eigen::Rehearsal>(device) : nullptr) {
  }

  /// The left side of a statement, as for `fused`. A target is resized at once.
  template <class Target>
  [[nodiscard]] auto operator()(Target&& target) {
    return detail::eigen::LeftSide(target, route());
  }

  /// Afterwards the batch is empty, even if this throws, and can be used again.
  void run() { route().run_batch(); }

 private:
  detail::eigen::Route route() {
    return {.settings = recording_.settings, .batch = &recording_, .rehearsal = rehearsal_.get()};
  }

  detail::eigen::Recording recording_;
  std::unique_ptr<detail::eigen::Rehearsal> rehearsal_;
};

/// The expression as a lazy tensor. A type that is a vector at compile time gives one axis, and any other
/// Array or Matrix two. Its arrays are borrowed: they are read at evaluation, and must live until then.
template <detail::eigen::Expression E>
Tensor lazy(const E& expression, const EigenDevice& device) {
  namespace eigen = detail::eigen;
  using Node = eigen::NodeOf<E>;
  static_assert(eigen::AnyScalar<eigen::ScalarOf<Node>>, "sinter has no dtype for this scalar type");
  const Node& node = eigen::node_of(expression);
  if constexpr (!eigen::Facts<Node>::is_complete)
    eigen::require_fallback(eigen::Facts<Node>::culprit(), device);
  const auto shape = eigen::shape_of(node);
  eigen::Recording recording(device);
  Tensor result = recording.lazy(eigen::record(recording, node));
  if constexpr (eigen::Dense<Node>)
    if (Node::IsVectorAtCompileTime) return reshape(result, {eigen::count_of(shape)});
  return result;
}
template <detail::eigen::Expression E>
Tensor lazy(const E& expression, const EigenOptions& options = {}) {
  return lazy(expression, EigenDevice{.options = options});
}
/// A temporary array would be gone before it was read.
template <class E, class... Settings>
  requires detail::eigen::Owner<E>
Tensor lazy(const E&& temporary, const Settings&... settings) = delete;

/// Evaluates a CPU tensor and views its memory as a read-only Eigen::Map, or TensorMap, of `Type`. The tensor
/// must outlive the view. The default strides suit any layout; Eigen is faster with `Eigen::Stride<0, 0>`.
template <class Type, class Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>
auto eigen_map(const Tensor& tensor) {
  return detail::eigen::map_of<std::remove_const_t<Type>, Stride>(tensor);
}
template <class Type, class Stride = void>
void eigen_map(const Tensor&& temporary) = delete;

}  // namespace sinter

/// What `target.device(sinter::EigenDevice{...})` gives. Like Eigen's own devices it never resizes.
template <class Target>
class Eigen::TensorDevice<Target, sinter::EigenDevice> : public sinter::detail::eigen::LeftSide<Target> {
 public:
  TensorDevice(const sinter::EigenDevice& device, Target& target)
      : sinter::detail::eigen::LeftSide<Target>(target, {.settings = device, .may_resize = false}) {}

  using sinter::detail::eigen::LeftSide<Target>::operator=;
};
