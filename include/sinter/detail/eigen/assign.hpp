// Who runs one statement: Eigen, Eigen through a temporary, or a kernel. The way to Eigen is always inlined,
// so that the compiler knows as much about sizes and constants as it does in the plain statement.
#pragma once

#include <sinter/detail/eigen/aliasing.hpp>
#include <sinter/detail/eigen/rehearsal.hpp>
#include <sinter/detail/eigen/work.hpp>

namespace sinter::detail::eigen {

// Where a statement goes.
struct Route {
  void run_batch() const {
    if (batch != nullptr) batch->run();
    if (rehearsal != nullptr) rehearsal->end();
  }
  bool may_stall() const { return !settings.options.background || settings.device != Device::cpu(); }

  EigenDevice settings;
  // Null if it runs at once.
  Recording* batch = nullptr;
  // Null unless there is a batch with the option `background`.
  Rehearsal* rehearsal = nullptr;
  bool may_resize = true;
};

[[noreturn]] inline void refuse_target_shape(Integers result, Integers target) {
  refuse_shape("assignment", "the result must have the shape of a target that cannot take another", result,
               target);
}

template <class Target>
concept Resizable = Owner<Target> && (Dense<Target> || !has_fixed_size<Target>());

template <class Target>
bool can_take(Integers shape) {
  if constexpr (Dense<Target>) {
    const auto fits = [](std::int64_t extent, int fixed, int most) {
      return (fixed == Eigen::Dynamic || extent == fixed) && (most == Eigen::Dynamic || extent <= most);
    };
    return Resizable<Target> && fits(shape[0], Target::RowsAtCompileTime, Target::MaxRowsAtCompileTime) &&
           fits(shape[1], Target::ColsAtCompileTime, Target::MaxColsAtCompileTime);
  } else {
    return Resizable<Target>;
  }
}

template <class Target, std::size_t Rank>
void resize(Target& target, const Extents<Rank>& shape) {
  if constexpr (Resizable<Target>) std::apply([&](auto... extents) { target.resize(extents...); }, shape);
}

template <class Target, class E, class Host = Eigen::DefaultDevice>
[[gnu::always_inline]] inline void store(Target& target, const E& e) {
  if constexpr (Dense<Target>) {
    target = e;
  } else {
    target.device(Host()) = e;
  }
}

template <class Target, class E>
[[gnu::noinline]] void store_through_temporary(Target& target, const E& e) {
  Plain<E> values;
  values = e;
  resize(target, shape_of(values));
  store(target, values);
}

// The plans of one type of statement. They are leaked, like all of sinter's process-wide state. Were the
// variable visible, GCC would make it a unique symbol, and a plugin that has one is never unloaded.
template <class Target, class E>
[[gnu::visibility("hidden")]] PlanTable& plans_for() {
  static auto* const plans = new PlanTable;
  return *plans;
}

template <class Target, class E>
void record_statement(Recording& recording, Target& target, const E& e) {
  const auto shape = shape_of(e);
  const Id value = record(recording, e);
  if constexpr (Resizable<Target>) {
    if (recording.settings.device != Device::cpu()) refuse_host_memory(recording.settings.device);
    // This statement or an earlier one may still use the old elements.
    if (target.size() > 0 && target.size() != count_of(shape))
      recording.keep(std::make_shared<Target>(std::move(target)));
    resize(target, shape);  // NOLINT(bugprone-use-after-move)
  }
  recording.assign(record(recording, target), value, plans_for<Target, E>());
}

template <class Target, class E>
[[gnu::noinline]] void fuse(const Route& route, Target& target, const E& e) {
  std::optional<Recording> own;
  record_statement(route.batch != nullptr ? *route.batch : own.emplace(route.settings), target, e);
  if (own) own->run();
}

// The target as `record_statement` would leave it, though it is not touched.
template <class Target, std::size_t Rank>
Id record_resized(Recording& recording, const Target& target, const Extents<Rank>& shape) {
  if constexpr (Resizable<Target>) {
    if (!same_extents(shape, shape_of(target))) {
      const auto like = std::make_unique<Target>();
      resize(*like, shape);
      return target.size() == like->size()
                 ? recording.memory(target.data(), result_of<Target>, shape, strides_of(*like))
                 : recording.placeholder(result_of<Target>, shape, strides_of(*like));
    }
  }
  return record(recording, target);
}

// Whether `fuse` would not wait for the compiler. If it would, the compiler starts in the background.
template <class Target, class E>
[[gnu::noinline]] bool prepare(const Route& route, Target& target, const E& e) {
  PlanTable& plans = plans_for<Target, E>();
  if (route.rehearsal == nullptr) {
    Recording recording(route.settings, Recording::Purpose::prepare);
    const Id value = record(recording, e);
    recording.assign(record_resized(recording, target, shape_of(e)), value, plans);
    return is_over(recording.prepare());
  }
  Recording& recording = route.rehearsal->next_statement();
  const Id value = record(recording, e);
  if (route.rehearsal->opens_ready_batch(value, plans)) return true;
  const auto finish = [&, value] { recording.assign(record(recording, target), value, plans); };
  same_extents(shape_of(e), shape_of(target)) ? finish() : route.rehearsal->finish_statement_later(finish);
  return false;
}

// `target = e`, where all of `e` but `source` reads the target only in step.
template <class Target, class E, class Source>
[[gnu::always_inline]] inline void assign(const Route& route, Target& target, const E& e,
                                          const Source& source) {
  static_assert(std::is_same_v<ScalarOf<Target>, ScalarOf<E>> || !AnyScalar<ScalarOf<Target>>,
                "the two sides have different scalar types: convert the right one with cast<T>()");
  constexpr bool is_complete = Facts<E>::is_complete && Facts<Target>::is_target;
  const auto culprit = [] { return Facts<E>::is_complete ? Facts<Target>::culprit() : Facts<E>::culprit(); };
  if constexpr (!is_complete) require_fallback(culprit(), route.settings);

  const auto shape = shape_of(e), old_shape = shape_of(target);
  const bool resizes = !same_extents(shape, old_shape);
  if (resizes && !(route.may_resize && can_take<Target>(shape))) refuse_target_shape(shape, old_shape);

  // What Eigen evaluates must see the earlier statements' results.
  if (!is_complete) route.run_batch();
  if constexpr (Facts<E>::translates && Facts<Target>::is_target) {
    const bool waits = route.batch != nullptr && route.batch->has_statements();
    const bool joins = waits || (route.rehearsal != nullptr && route.rehearsal->is_under_way());
    if (joins || is_worth_fusing<Target>(e, count_of(shape), route.settings)) {
      if (waits || route.may_stall() || eigen::prepare(route, target, e)) return fuse(route, target, e);
    }
  }
  if constexpr (!is_complete) log_fallback(culprit());
  // Unless it is told otherwise, Eigen allocates a temporary for a product.
  if constexpr (Dense<Target> && Facts<E>::has_product && !Facts<E>::is_fixed) {
    if (!needs_temporary<true>(target, source)) return void(target.matrix().noalias() = e.matrix());
  }
  // A Tensor is resized before anything is read, where Eigen resizes an Array or a Matrix as late as it can.
  const bool resizes_early = TensorLike<Target> && resizes;
  if (resizes_early ? count_of(old_shape) > 0 : needs_temporary(target, source))
    return store_through_temporary(target, e);
  if (resizes_early) resize(target, shape);
  store(target, e);
}

// Eigen assigns a row vector to a column vector, and the reverse.
template <class Target, class E>
decltype(auto) oriented(const E& e) {
  if constexpr (!Dense<E>) {
    return (e);
  } else if constexpr (Target::SizeAtCompileTime != 1 &&
                       ((Target::RowsAtCompileTime == 1 && E::ColsAtCompileTime == 1) ||
                        (Target::ColsAtCompileTime == 1 && E::RowsAtCompileTime == 1))) {
    return e.transpose();
  } else {
    return (e);
  }
}

template <class Target, class E>
[[gnu::always_inline]] inline void assign(const Route& route, Target& target, const E& e) {
  // These three pass a change of size on to what they wrap.
  if constexpr (is_a<Target, Eigen::ArrayWrapper> || is_a<Target, Eigen::MatrixWrapper>) {
    using Wrapped = std::remove_cvref_t<decltype(target.nestedExpression())>;
    assign(route, const_cast<Wrapped&>(target.nestedExpression()), e);
  } else if constexpr (is_a<Target, Eigen::Transpose>) {
    assign(route, target.nestedExpression(), e.transpose());
  } else {
    const auto& source = oriented<Target>(e);
    assign(route, target, source, source);
  }
}

}  // namespace sinter::detail::eigen
