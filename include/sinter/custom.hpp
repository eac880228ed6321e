// The host's own kernels, and its own scalar functions within sinter's kernels.
#pragma once

#include <sinter/tensor.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace sinter {

namespace detail {
struct KernelCall;
struct CustomKernelImpl;
struct CustomAccess;
struct ScalarFunctionImpl;
}  // namespace detail

/// What is known of one call of a custom kernel before it runs. Each member takes the name of a parameter,
/// and throws ValueError if there is no such one.
class SINTER_API KernelArguments {
 public:
  /// False for an optional tensor that is absent, which has no shape or dtype.
  bool has(std::string_view name) const;
  const Shape& shape(std::string_view name) const;
  /// The number of elements.
  std::int64_t size(std::string_view name) const;
  DType dtype(std::string_view name) const;

  /// A constant, whether a parameter or part of the configuration.
  template <detail::Number T = std::int64_t>
  T constant(std::string_view name) const {
    return std::visit([](auto value) { return static_cast<T>(value); }, number(name, nullptr));
  }

 private:
  friend struct detail::CustomAccess;
  friend class CpuTask;
  explicit KernelArguments(const detail::KernelCall& call) : call_(&call) {}

  std::variant<std::int64_t, double> number(std::string_view name, const std::uint64_t* words) const;

  const detail::KernelCall* call_;
};

/// One task of a custom kernel on the CPU. Tensors are dense and row-major, and an absent one is null.
class SINTER_API CpuTask : public KernelArguments {
 public:
  /// Which task this is, and how many there are.
  std::int64_t index() const { return index_; }
  std::int64_t count() const;

  /// T is the element type, or void.
  template <class T>
  const T* read(std::string_view name) const {
    return static_cast<const T*>(address(name, element<T>(), false));
  }
  template <class T>
  T* write(std::string_view name) const {
    return static_cast<T*>(address(name, element<T>(), true));
  }
  template <detail::Number T>
  T scalar(std::string_view name) const {
    return std::visit([](auto value) { return static_cast<T>(value); }, number(name, words_));
  }

 private:
  friend struct detail::CustomAccess;
  CpuTask(const detail::KernelCall& call, const std::uint64_t* words, std::int64_t index)
      : KernelArguments(call), words_(words), index_(index) {}

  template <class T>
  static std::optional<DType> element() {
    if constexpr (std::is_void_v<T>) {
      return std::nullopt;
    } else {
      return dtype_of<T>;
    }
  }
  void* address(std::string_view name, std::optional<DType> dtype, bool writes) const;

  const std::uint64_t* words_;
  std::int64_t index_;
};

/// The kinds of parameter that a custom kernel can have. Names are C++ identifiers.
namespace param {

/// A tensor that is read. With no dtype it may have any.
struct Input {
  std::string name;
  std::optional<DType> dtype = {};
  bool optional = false;
};

/// A tensor that is written in place, and may be read too. It may be any view that `assign` takes.
struct Update {
  std::string name;
  std::optional<DType> dtype = {};
  bool optional = false;
};

/// A new tensor, which the kernel fills and the call returns. What is not given is taken from the tensor
/// parameter named by `like`.
struct Output {
  std::string name;
  std::string like = {};
  std::optional<DType> dtype = {};
  std::function<Shape(const KernelArguments&)> shape = {};
};

/// A number that is passed at run time: by the caller, unless it has a `value` that follows from the sizes.
struct Scalar {
  std::string name;
  DType dtype = DType::float32;
  std::function<Tensor(const KernelArguments&)> value = {};
};

/// A number that the caller gives, and that is compiled into the kernel.
struct Constant {
  std::string name;
};

}  // namespace param

/// Each has one to three extents.
struct CudaLaunch {
  Dims grid;
  Dims block;
  /// Of dynamic shared memory.
  Integer shared_bytes = 0;
};

struct KernelDefinition {
  /// Of the kernel's function in `cuda`.
  std::string name;
  std::vector<std::variant<param::Input, param::Update, param::Output, param::Scalar, param::Constant>>
      parameters;
  /// Is shown each call as it is made, and throws if the shapes or constants do not suit the kernel.
  std::function<void(const KernelArguments&)> check = {};

  /// CUDA C++. The kernel's function takes all the parameters but the constants, in their order.
  std::string cuda = {};
  std::function<CudaLaunch(const KernelArguments&)> launch = {};
  /// For NVRTC, such as "-I/usr/local/cuda/include".
  std::vector<std::string> cuda_options = {};

  /// Is called once for each task, on any thread. By default there is one task.
  std::function<void(const CpuTask&)> cpu = {};
  std::function<std::int64_t(const KernelArguments&)> cpu_tasks = {};

  /// Further constants. Where there are several sets, the first run for given sizes keeps the fastest.
  std::vector<std::map<std::string, std::int64_t>> configurations = {};
};

/// An operator that runs the host's own code. Make it once: its copies share what has been compiled.
class SINTER_API CustomKernel {
 public:
  explicit CustomKernel(KernelDefinition definition);

  const KernelDefinition& definition() const;

  /// Takes all but the outputs and the scalars that have a `value`, with `std::nullopt` for an absent tensor,
  /// and gives the outputs. It is lazy unless it updates a tensor.
  std::vector<Tensor> operator()(const std::vector<std::optional<Tensor>>& arguments) const;
  template <class... Arguments>
    requires(std::constructible_from<std::optional<Tensor>, const Arguments&> && ...)
  std::vector<Tensor> operator()(const Arguments&... arguments) const {
    std::vector<std::optional<Tensor>> all;
    (all.emplace_back(arguments), ...);
    return (*this)(all);
  }

 private:
  friend struct detail::CustomAccess;

  std::shared_ptr<const detail::CustomKernelImpl> impl_;
};

struct ScalarDefinition {
  /// Of the function in `cuda`.
  std::string name;
  std::vector<DType> parameters;
  DType result = DType::float32;
  /// CUDA C++ for a function of numbers that has no effects.
  std::string cuda;
  /// The same function in sinter's operators, for every other device.
  std::function<Tensor(const std::vector<Tensor>&)> elsewhere;
};

/// An elementwise operator that fuses like any other. Make it once, as for CustomKernel.
class SINTER_API ScalarFunction {
 public:
  explicit ScalarFunction(ScalarDefinition definition);

  /// The operands are broadcast together, and converted to the parameters' dtypes.
  Tensor operator()(const std::vector<Tensor>& operands) const;
  template <std::convertible_to<Tensor>... Operands>
  Tensor operator()(const Operands&... operands) const {
    return (*this)(std::vector<Tensor>{Tensor(operands)...});
  }

 private:
  std::shared_ptr<const detail::ScalarFunctionImpl> impl_;
};

}  // namespace sinter
