// Functions that are traced once for each key, and then run with no graph building at all.
#pragma once

#include <sinter/detail/call.hpp>
#include <sinter/explain.hpp>

#include <functional>
#include <future>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sinter {

/// Marks a floating-point parameter of a `jit` function as part of the key: each new value traces again.
/// For a value that changes often, take a Tensor and pass the number.
template <std::floating_point T>
struct Static {
  Static(T value) : value(value) {}
  operator T() const { return value; }

  T value;
};

template <class Signature>
class Function;

/// A traced function. Tensors, and vectors, arrays, tuples, pairs and optionals of them, are its run-time
/// arguments and its results. Any other argument is part of the key. Copies share their plans.
template <class Result, class... Parameters>
class Function<Result(Parameters...)> {
  static_assert((std::is_convertible_v<std::decay_t<Parameters>, Parameters> && ...),
                "a jit function takes its parameters by value or by const reference; write with assign()");

 public:
  /// Holds no function yet; calling it is an error.
  Function() = default;

  template <class Body>
    requires(!std::same_as<Body, Function> && std::is_invocable_r_v<Result, Body&, Parameters...>)
  Function(Body body) : shared_(std::make_shared<Shared>(std::move(body))) {}

  Result operator()(const std::decay_t<Parameters>&... arguments) const {
    const auto trace = tracer(arguments...);
    detail::Call call(trace, arguments...);
    // Inside another function's trace this one is simply part of it.
    if (!shared_->plans.run(call)) return shared_->body(std::decay_t<Parameters>(arguments)...);
    if constexpr (!std::is_void_v<Result>) return detail::unpack<Result>(call.results);
  }

  /// Traces now, and plans and compiles on another thread, what a call with such arguments needs. They may be
  /// placeholders. The future holds any error of that thread's, and need not be kept.
  std::shared_future<void> prepare(const std::decay_t<Parameters>&... arguments) const {
    const auto trace = tracer(arguments...);
    detail::Call call(trace, arguments...);
    return shared_->plans.prepare(call);
  }

  /// Whether a call with such arguments would find its kernels compiled. It never waits.
  bool is_ready(const std::decay_t<Parameters>&... arguments) const {
    const auto trace = tracer(arguments...);
    detail::Call call(trace, arguments...);
    return shared_->plans.is_ready(call);
  }

  /// Writes a file that ExportedFunction runs. Of the tensors only the dtypes and layouts count, and they may
  /// be placeholders. Other arguments, and the values of captured tensors, become part of the file.
  void export_to(const std::string& path, const std::decay_t<Parameters>&... arguments,
                 const ExportOptions& options = {}) const {
    const auto trace = tracer(arguments...);
    detail::export_to(path, detail::Call(trace, arguments...), options);
  }

  /// The kernels that a call with these arguments would run. It traces, but runs none of them.
  Explanation explain(const std::decay_t<Parameters>&... arguments,
                      const ExplainOptions& options = {}) const {
    const auto trace = tracer(arguments...);
    return detail::explain(detail::Call(trace, arguments...), options);
  }

 private:
  struct Shared {
    explicit Shared(std::function<Result(Parameters...)> body) : body(std::move(body)) {}

    std::function<Result(Parameters...)> body;
    detail::PlanTable plans;
  };

  auto tracer(const std::decay_t<Parameters>&... arguments) const {
    if (!shared_) detail::refuse_empty_function();
    return [&, this]([[maybe_unused]] const Tensor* stand_ins, detail::Results& results) {
      // Braces, so that the stand-ins are taken in order.
      std::tuple<std::decay_t<Parameters>...> traced{detail::substitute(arguments, stand_ins)...};
      if constexpr (std::is_void_v<Result>) {
        std::apply(shared_->body, std::move(traced));
      } else {
        detail::pack(std::apply(shared_->body, std::move(traced)), results);
      }
    };
  }

  std::shared_ptr<Shared> shared_;
};

namespace detail {
template <class Result, class... Parameters>
Function<std::decay_t<Result>(std::decay_t<Parameters>...)> function_like(
    std::function<Result(Parameters...)>);
}  // namespace detail

/// Wraps a function or lambda. For a generic lambda, construct a Function with its signature instead.
template <class Body>
auto jit(Body body) {
  return decltype(detail::function_like(std::function(body)))(std::move(body));
}

}  // namespace sinter
