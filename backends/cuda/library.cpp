// cuBLASLt's matrices are column-major, so it is asked for the transpose of the product: its A is the right
// factor.
#include "backends/cuda/library.hpp"

#include "backends/cuda/driver.hpp"
#include "backends/cuda/toolkit.hpp"
#include "ir/dtype.hpp"
#include "jit/log.hpp"

#include <cublasLt.h>
#include <fmt/format.h>

#include <bit>
#include <map>

namespace sinter::cuda {
namespace {

using ir::MatrixProduct;
using ir::MatrixSizes;

constexpr std::int64_t kept_choices = 1024;
constexpr std::uint64_t workspace_alignment = 256;
constexpr std::uint64_t max_workspace_bytes = 32 << 20;

#define SINTER_LIBRARY_FUNCTIONS(X)       \
  X(cublasLtCreate)                       \
  X(cublasLtGetStatusName)                \
  X(cublasLtMatmul)                       \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutDestroy)          \
  X(cublasLtMatrixLayoutSetAttribute)

struct Library {
  ToolkitLibrary file{"cublasLt", "this matrix product needs cuBLASLt"};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared
#define SINTER_MEMBER(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(file.find(#name));
  SINTER_LIBRARY_FUNCTIONS(SINTER_MEMBER)
#undef SINTER_MEMBER

  void check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw DeviceError(fmt::format("cuda: cuBLASLt failed with {}", cublasLtGetStatusName(status)));
  }

  // Any thread may use it.
  cublasLtHandle_t handle(int ordinal) {
    const std::scoped_lock lock(mutex);
    cublasLtHandle_t& found = handles[ordinal];
    if (found == nullptr) check(cublasLtCreate(&found));
    return found;
  }

  std::mutex mutex;
  std::map<int, cublasLtHandle_t> handles;
};

Library& library() {
  static auto* const instance = new Library;
  return *instance;
}

cudaDataType_t type_of(DType dtype) {
  switch (dtype) {
    case DType::float8_e4m3fn: return CUDA_R_8F_E4M3;
    case DType::float8_e5m2: return CUDA_R_8F_E5M2;
    case DType::float16: return CUDA_R_16F;
    case DType::bfloat16: return CUDA_R_16BF;
    case DType::float32: return CUDA_R_32F;
    case DType::float64: return CUDA_R_64F;
    default: internal_error("cuBLASLt was given integers");
  }
}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle>
Owned<Handle> make(auto create, cublasStatus_t (*destroy)(Handle), auto... arguments) {
  Handle made = nullptr;
  library().check(create(&made, arguments...));
  return {made, destroy};
}

template <class Value>
void set(auto setter, const auto& owned, auto attribute, Value value) {
  library().check(setter(owned.get(), attribute, &value, sizeof value));
}

Owned<cublasLtMatrixLayout_t> describe(DType dtype, const MatrixSizes::Layout& layout, std::int64_t inner,
                                       std::int64_t outer, std::int64_t batch) {
  const Library& lt = library();
  auto made = make(lt.cublasLtMatrixLayoutCreate, lt.cublasLtMatrixLayoutDestroy, type_of(dtype), inner,
                   outer, layout.pitch);
  set(lt.cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
      static_cast<std::int32_t>(batch));
  set(lt.cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
      layout.batch_strides[0]);
  return made;
}

}  // namespace

bool has_library() {
  static const bool is_there = [] {
    try {
      library();
      return true;
    } catch (const DeviceError& error) {
      runtime::log(LogLevel::warning, "{}; products do without it, and may be many times slower",
                   error.what());
      return false;
    }
  }();
  return is_there;
}

// It depends on the alignment that the plan knows of, and not on the addresses, so every run gives the same
// bits.
class LibraryProduct::Choice {
 public:
  Choice(const MatrixProduct& product, const MatrixSizes& sizes, int ordinal)
      : handle_(library().handle(ordinal)), is_double_(product.result.dtype == DType::float64) {
    Library& lt = library();
    const auto& [left, right] = product.factors;
    const cublasComputeType_t single =
        product.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    operation_ = make(lt.cublasLtMatmulDescCreate, lt.cublasLtMatmulDescDestroy,
                      is_double_ ? CUBLAS_COMPUTE_64F : single, is_double_ ? CUDA_R_64F : CUDA_R_32F);
    for (const auto& [operand, is_transposed] : {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, right.along_depth),
                                                 std::pair(CUBLASLT_MATMUL_DESC_TRANSB, !left.along_depth)})
      set<std::int32_t>(lt.cublasLtMatmulDescSetAttribute, operation_, operand,
                        is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);

    for (const int side : {0, 1}) {
      std::int64_t inner = sizes.sides[side], outer = sizes.depth;
      if (product.factors[side].along_depth) std::swap(inner, outer);
      factors_[side] =
          describe(product.factors[side].dtype, sizes.factors[side], inner, outer, sizes.batch[0]);
    }
    result_ = describe(product.result.dtype, sizes.result, sizes.sides[1], sizes.sides[0], sizes.batch[0]);
    best_ = best_within(max_workspace_bytes, product, sizes);
  }

  void launch(const MatrixProduct& product, const MatrixSizes& sizes, CUstream stream, runtime::Queue& queue,
              std::span<const std::uint64_t> words) const {
    const auto address = [&](const MatrixProduct::Matrix& matrix, const MatrixSizes::Layout& layout) {
      return std::bit_cast<void*>(words[matrix.word] + layout.offset * ir::bytes_of(matrix.dtype));
    };
    const float single = 1;
    const double twice = 1, zero = 0;
    void* const result = address(product.result, sizes.result);
    cublasLtMatmulHeuristicResult_t chosen = best_;
    runtime::Allocation memory;
    try {
      if (chosen.workspaceSize > 0)
        memory = queue.allocate(static_cast<std::int64_t>(chosen.workspaceSize + workspace_alignment));
    } catch (const MemoryError&) {
      // The plan is under way and may have written, so it is too late to fail.
      chosen = best_within(0, product, sizes);
    }
    const std::uint64_t workspace =
        (device_address(memory.get()) + workspace_alignment - 1) & -workspace_alignment;
    library().check(library().cublasLtMatmul(
        handle_, operation_.get(), is_double_ ? static_cast<const void*>(&twice) : &single,
        address(product.factors[1], sizes.factors[1]), factors_[1].get(),
        address(product.factors[0], sizes.factors[0]), factors_[0].get(), &zero, result, result_.get(),
        result, result_.get(), &chosen.algo, std::bit_cast<void*>(workspace), chosen.workspaceSize,
        stream == CU_STREAM_LEGACY ? nullptr : stream));
  }

 private:
  cublasLtMatmulHeuristicResult_t best_within(std::uint64_t workspace_bytes, const MatrixProduct& product,
                                              const MatrixSizes& sizes) const {
    Library& lt = library();
    const auto& [left, right] = product.factors;
    const auto preference = make(lt.cublasLtMatmulPreferenceCreate, lt.cublasLtMatmulPreferenceDestroy);
    const auto prefer = lt.cublasLtMatmulPreferenceSetAttribute;
    set(prefer, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    // Other ways to combine parts of the depth round to the result's dtype, or go in no fixed order.
    set<std::uint32_t>(prefer, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                       CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (const auto& [operand, bytes] :
         {std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, right.alignment),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, left.alignment),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, product.result.alignment),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, product.result.alignment)})
      set<std::uint32_t>(prefer, preference, operand, bytes);

    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status =
        lt.cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), factors_[1].get(), factors_[0].get(),
                                          result_.get(), result_.get(), preference.get(), 1, &best, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) lt.check(status);
    if (found == 0)
      throw DeviceError(fmt::format("cuda: cuBLASLt has no kernel for {} [{}, {}] times {} [{}, {}]",
                                    to_string(left.dtype), sizes.sides[0], sizes.depth,
                                    to_string(right.dtype), sizes.depth, sizes.sides[1]));
    return best;
  }

  cublasLtHandle_t handle_;
  bool is_double_;
  Owned<cublasLtMatmulDesc_t> operation_;
  std::array<Owned<cublasLtMatrixLayout_t>, 2> factors_;
  Owned<cublasLtMatrixLayout_t> result_;
  cublasLtMatmulHeuristicResult_t best_{};
};

void LibraryProduct::launch(const MatrixProduct& product, int ordinal, CUstream stream, runtime::Queue& queue,
                            std::span<const std::uint64_t> words) {
  const MatrixSizes sizes = sizes_of(product, words);
  std::array<std::int64_t, 1 + ir::MatrixWords{}.size()> key{ordinal};
  std::memcpy(&key[1], &sizes, sizeof sizes);

  std::unique_lock lock(mutex_);
  std::shared_ptr<const Choice>& known = choices_[key];
  if (!known) known = std::make_shared<Choice>(product, sizes, ordinal);
  const std::shared_ptr<const Choice> choice = known;
  if (decltype(choices_)::Entries evicted; choices_.size() > kept_choices) choices_.evict_into(evicted);
  lock.unlock();
  choice->launch(product, sizes, stream, queue, words);
}

}  // namespace sinter::cuda
