// Flattens the typed arguments and results of a jit function into what the library works with.
#pragma once

#include <sinter/detail/small_vector.hpp>
#include <sinter/explain.hpp>
#include <sinter/export.hpp>
#include <sinter/scaled.hpp>
#include <sinter/tensor.hpp>

#include <bit>
#include <future>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace sinter {
template <std::floating_point T>
struct Static;
}  // namespace sinter

namespace sinter::detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_static = false;
template <class T>
inline constexpr bool is_static<Static<T>> = true;

template <class T>
  requires requires { std::tuple_size<T>::value; }
const T& members_of(const T& tuple) {
  return tuple;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's
                 // expression
}

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; } || std::same_as<T, ScaledTensor>;

template <class T>
using Members = std::remove_cvref_t<decltype(detail::members_of(std::declval<const T&>()))>;
template <std::size_t I, class T>
using Member = std::remove_cvref_t<std::tuple_element_t<I, Members<T>>>;

template <class T>
consteval bool holds_tensors() {
  if constexpr (is_a<T, std::vector> || is_a<T, std::optional>) {
    return holds_tensors<typename T::value_type>();
  } else if constexpr (TupleLike<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (holds_tensors<Member<I, T>>() || ...);
    }(std::make_index_sequence<std::tuple_size_v<Members<T>>>());
  } else {
    return std::same_as<T, Tensor>;
  }
}

// An argument of a type that only its own operator== can compare.
struct Opaque {
  const void* value;
  bool (*equal)(const void*, const void*);
  std::shared_ptr<const void> (*clone)(const void*);
};

// The tensors of a result, and the lengths of the vectors and optionals that held them.
struct Results {
  std::vector<Tensor> tensors;
  SmallVector<std::int64_t, 4> lengths;
  std::size_t next_tensor = 0;
  std::size_t next_length = 0;
};

struct Call {
  template <class Trace, class... Arguments>
  explicit Call(const Trace& trace, const Arguments&... arguments)
      : closure(&trace), trace([](const void* closure, const Tensor* stand_ins, Results& results) {
          (*static_cast<const Trace*>(closure))(stand_ins, results);
        }) {
    (add(arguments), ...);
  }

  template <class T>
  void add(const T& argument) {
    static_assert(!std::is_floating_point_v<T>,
                  "a floating-point parameter would retrace on every new value: take a Tensor (a number "
                  "converts to one), or mark it sinter::Static<double>");
    if constexpr (std::same_as<T, Tensor>) {
      tensors.push_back(&argument);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T> || std::same_as<T, Integer>) {
      key.push_back(static_cast<std::int64_t>(argument));
    } else if constexpr (is_static<T>) {
      key.push_back(std::bit_cast<std::int64_t>(static_cast<double>(argument.value)));
    } else if constexpr (std::same_as<T, Axes>) {
      add(argument.listed());
    } else if constexpr (OneOf<T, const char*, char*>) {
      add(argument == nullptr ? std::nullopt : std::optional<std::string_view>(argument));
    } else if constexpr (is_a<T, std::optional>) {
      key.push_back(argument.has_value());
      if (argument) add(*argument);
    } else if constexpr (TupleLike<T>) {
      std::apply([this](const auto&... parts) { (this->add(parts), ...); }, detail::members_of(argument));
    } else if constexpr (requires { std::begin(argument) + std::size(argument); }) {
      // By content, so that a span or a string view need not outlive the call.
      static_assert(
          is_a<T, std::vector> || !holds_tensors<std::iter_value_t<decltype(std::begin(argument))>>(),
          "pass a list of tensors as a std::vector or a std::array");
      key.push_back(std::ssize(argument));
      for (const auto& element : argument) add(element);
    } else {
      static_assert(std::equality_comparable<T> && std::copy_constructible<T>,
                    "a parameter that is part of the key must be copyable and have an operator== that gives "
                    "bool; tensors go in vectors, arrays, tuples, pairs or optionals");
      opaque.push_back({
          &argument,
          [](const void* a, const void* b) -> bool {
            return *static_cast<const T*>(a) == *static_cast<const T*>(b);
          },
          [](const void* a) -> std::shared_ptr<const void> {
            return std::make_shared<T>(*static_cast<const T*>(a));
          },
      });
    }
  }

  SmallVector<const Tensor*, 16> tensors;
  SmallVector<std::int64_t, 128> key;
  SmallVector<Opaque, 4> opaque;
  // Runs the function's body with a stand-in for each of `tensors`.
  const void* closure;
  void (*trace)(const void* closure, const Tensor* stand_ins, Results& results);
  Results results;
};

// A copy of the argument with the next stand-ins in place of its tensors.
template <class T>
T substitute(const T& argument, const Tensor*& stand_ins) {
  if constexpr (!holds_tensors<T>()) {
    return argument;
  } else if constexpr (std::same_as<T, Tensor>) {
    return *stand_ins++;
  } else if constexpr (is_a<T, std::optional>) {
    return argument ? T(substitute(*argument, stand_ins)) : T();
  } else if constexpr (TupleLike<T>) {
    return std::apply([&](const auto&... parts) { return T{substitute(parts, stand_ins)...}; },
                      detail::members_of(argument));
  } else {
    T copy;
    for (const auto& element : argument) copy.push_back(substitute(element, stand_ins));
    return copy;
  }
}

template <class T>
void pack(const T& result, Results& results) {
  if constexpr (is_a<T, std::optional>) {
    results.lengths.push_back(result.has_value());
    if (result) pack(*result, results);
  } else if constexpr (is_a<T, std::vector>) {
    results.lengths.push_back(std::ssize(result));
    for (const auto& element : result) pack(element, results);
  } else if constexpr (TupleLike<T>) {
    std::apply([&](const auto&... parts) { (pack(parts, results), ...); }, detail::members_of(result));
  } else {
    static_assert(
        std::same_as<T, Tensor>,
        "a jit function returns nothing, a Tensor, or vectors, arrays, tuples, pairs and optionals of them");
    results.tensors.push_back(result);
  }
}

template <class T>
T unpack(Results& results) {
  if constexpr (is_a<T, std::optional>) {
    return results.lengths[results.next_length++] != 0 ? T(unpack<typename T::value_type>(results)) : T();
  } else if constexpr (is_a<T, std::vector>) {
    T elements(static_cast<std::size_t>(results.lengths[results.next_length++]));
    for (auto& element : elements) element = unpack<typename T::value_type>(results);
    return elements;
  } else if constexpr (TupleLike<T>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return T{unpack<Member<I, T>>(results)...};
    }(std::make_index_sequence<std::tuple_size_v<Members<T>>>());
  } else {
    return std::move(results.tensors[results.next_tensor++]);
  }
}

// The plans of one jit function.
class SINTER_API PlanTable {
 public:
  PlanTable();
  PlanTable(const PlanTable&) = delete;
  PlanTable& operator=(const PlanTable&) = delete;
  ~PlanTable();

  // Runs the call and fills in its results. Does nothing and gives false if this thread is tracing.
  bool run(Call& call);
  std::shared_future<void> prepare(Call& call);
  bool is_ready(Call& call);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

SINTER_API Explanation explain(const Call& call, const ExplainOptions& options);
SINTER_API void export_to(const std::string& path, const Call& call, const ExportOptions& options);
[[noreturn]] SINTER_API void refuse_empty_function();

}  // namespace sinter::detail
