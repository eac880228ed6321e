// Functions that are compiled ahead of time into one file, and run with no compiler.
//
// Such a file is machine code. Load only one that you would trust as a shared library.
#pragma once

#include <sinter/custom.hpp>
#include <sinter/tensor.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sinter {

/// One axis of one of the tensors that a function is exported for.
struct TensorAxis {
  Tensor tensor;
  Integer axis = 0;
};

/// A size that is chosen at each call, from `least`, `least + step` and so on up to `most`.
struct DynamicSize {
  /// All of these have it.
  std::vector<TensorAxis> axes;
  Integer least = 1;
  Integer most = 0;
  Integer step = 1;
};

/// The extent of an axis as a number to compute with. In an exported function it has each call's own value.
SINTER_API Tensor size(const Tensor& x, Integer axis);

struct ExportOptions {
  /// "portable", "avx2", "avx512", or a GPU architecture such as "sm_90". It need not be present. By default
  /// it is what the tensors' device has.
  std::string target = {};
  std::vector<DynamicSize> dynamic = {};
};

struct LoadOptions {
  /// By default the CPU or the first GPU, whichever the file is for.
  std::optional<Device> device = {};
  /// The custom kernels whose CPU functions the file calls. They are matched by name.
  std::vector<CustomKernel> kernels = {};
};

/// What `Function::export_to` wrote. Copies are the same function, and any thread may call it.
class SINTER_API ExportedFunction {
 public:
  /// Holds no function yet; calling it is an error.
  ExportedFunction() = default;
  explicit ExportedFunction(const std::string& path, const LoadOptions& options = {});
  /// From the contents of such a file, which are copied.
  explicit ExportedFunction(std::span<const std::byte> contents, const LoadOptions& options = {});

  /// Takes the tensors and numbers of the function's arguments, in order, and gives those of its results.
  std::vector<Tensor> operator()(const std::vector<Tensor>& arguments) const;
  template <std::convertible_to<Tensor>... Arguments>
  std::vector<Tensor> operator()(const Arguments&... arguments) const {
    return (*this)(std::vector<Tensor>{Tensor(arguments)...});
  }

  /// Its target, and what it takes, for people to read.
  std::string signature() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace sinter
