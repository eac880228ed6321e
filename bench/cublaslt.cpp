#include "bench/cublaslt.hpp"

#include <cublasLt.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <stdexcept>

namespace bench {
namespace {

// As much as NVIDIA recommends for Hopper.
constexpr std::size_t workspace_bytes = 32 << 20;

// A function that throws if it fails. The library is not linked, so the program starts without it.
template <class Signature>
auto library_function(const char* name) {
  static void* const library = dlopen(fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_NOW);
  auto* const function = reinterpret_cast<Signature*>(library != nullptr ? dlsym(library, name) : nullptr);
  if (function == nullptr) throw std::runtime_error(fmt::format("cannot load {}", name));
  return [=](auto... arguments) {
    if (const cublasStatus_t status = function(arguments...); status != CUBLAS_STATUS_SUCCESS)
      throw std::runtime_error(fmt::format("{} failed with status {}", name, static_cast<int>(status)));
  };
}

#define LIBRARY(name) library_function<decltype(name)>(#name)

// cuBLASLt is column-major, so it sees the transpose.
cublasLtMatrixLayoutOpaque_t layout_of(const sinter::Tensor& x) {
  const std::int64_t stride = x.shape(-2) * x.shape(-1);
  const auto count = static_cast<std::int32_t>(x.size() / stride);
  cublasLtMatrixLayoutOpaque_t layout{};
  LIBRARY(cublasLtMatrixLayoutInit_internal)(&layout, sizeof layout, CUDA_R_16BF, x.shape(-1), x.shape(-2),
                                             x.shape(-1));
  const auto set = LIBRARY(cublasLtMatrixLayoutSetAttribute);
  set(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count);
  set(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
  return layout;
}

cublasLtMatmulDescOpaque_t operation_of(const PlainProduct& product) {
  cublasLtMatmulDescOpaque_t operation{};
  LIBRARY(cublasLtMatmulDescInit_internal)(&operation, sizeof operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  for (const int side : {0, 1}) {
    const std::int32_t transposes = product.layout[side] == 't' ? CUBLAS_OP_T : CUBLAS_OP_N;
    LIBRARY(cublasLtMatmulDescSetAttribute)(
        &operation, side == 0 ? CUBLASLT_MATMUL_DESC_TRANSB : CUBLASLT_MATMUL_DESC_TRANSA, &transposes,
        sizeof transposes);
  }
  return operation;
}

cublasLtHandle_t handle() {
  static cublasLtHandle_t made = nullptr;
  if (made == nullptr) LIBRARY(cublasLtCreate)(&made);
  return made;
}

}  // namespace

std::function<void()> cublaslt_call(const PlainProduct& product, const Tensors& arguments,
                                    const sinter::Tensor& result) {
  auto operation = operation_of(product);
  auto a = layout_of(arguments[1]), b = layout_of(arguments[0]), c = layout_of(result);
  cublasLtMatmulPreferenceOpaque_t preference{};
  LIBRARY(cublasLtMatmulPreferenceInit_internal)(&preference, sizeof preference);
  LIBRARY(cublasLtMatmulPreferenceSetAttribute)(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                &workspace_bytes, sizeof workspace_bytes);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  LIBRARY(cublasLtMatmulAlgoGetHeuristic)(handle(), &operation, &a, &b, &c, &c, &preference, 1, &best,
                                          &found);

  const sinter::Tensor workspace = sinter::empty({workspace_bytes}, sinter::DType::uint8, result.device());
  const auto address = [](const sinter::Tensor& x) { return const_cast<void*>(x.data()); };
  const std::array addresses{address(arguments[1]), address(arguments[0]), address(result),
                             address(workspace)};
  return [=, kept = workspace, multiply = LIBRARY(cublasLtMatmul)]() mutable {
    const float one = 1, zero = 0;
    multiply(handle(), &operation, &one, addresses[0], &a, addresses[1], &b, &zero, addresses[2], &c,
             addresses[2], &c, &best.algo, addresses[3], workspace_bytes, nullptr);
  };
}

}  // namespace bench
