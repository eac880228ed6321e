// Seeing what evaluation would do. The texts are for people, and their wording may change.
#pragma once

#include <sinter/tensor.hpp>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace sinter {

struct ExplainOptions {
  /// Plan for this processor in place of the tensors' own: "portable", "avx2", "avx512", or a GPU
  /// architecture such as "sm_90". It need not be present.
  std::string target = {};
  /// Fill in each kernel's `source`.
  bool source = false;
  /// Compile each kernel, and fill in its `assembly`.
  bool assembly = false;
};

/// What a kernel does with the indices into one axis of a gather or scatter.
struct IndexReport {
  std::string operation;
  /// The extent of the axis.
  std::int64_t size = 0;
  /// The indices may be negative, so those that are have `size` added.
  bool wraps = false;
  /// They may be out of range, so they are tested.
  bool checked = false;
  /// They follow from `arange` and numbers alone, so they are part of the address, like a view's strides.
  bool direct = false;

  friend bool operator==(const IndexReport&, const IndexReport&) = default;
};

struct KernelReport {
  /// The operators that the kernel computes, in order.
  std::vector<std::string> operators;
  /// How its axes are spread over blocks, threads, loops and vector lanes.
  std::string schedule;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// Why it is not one with each earlier kernel whose results it reads.
  std::vector<std::string> cuts;
  std::vector<IndexReport> indices;
  /// LLVM IR or CUDA C++.
  std::string source;
  /// The processor's assembly, or PTX.
  std::string assembly;
};

struct Explanation {
  std::string target;
  /// In the order in which they run.
  std::vector<KernelReport> kernels;
  /// The memory needed beyond inputs and results.
  std::int64_t temporary_bytes = 0;
};

/// The kernels that `eval` would run for these tensors. Nothing is run, cached or counted.
SINTER_API Explanation explain(const std::vector<Tensor>& tensors, const ExplainOptions& options = {});

template <std::same_as<Tensor> T>
Explanation explain(const T& tensor, const ExplainOptions& options = {}) {
  return explain(std::vector<Tensor>{tensor}, options);
}

SINTER_API std::ostream& operator<<(std::ostream& out, const Explanation& explanation);

}  // namespace sinter
