// What passes between the Eigen templates and libsinter: statements as a flat list of operations.
#pragma once

#include <sinter/detail/call.hpp>
#include <sinter/eigen/options.hpp>
#include <sinter/tensor.hpp>

#include <array>
#include <chrono>
#include <future>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

namespace sinter::detail::eigen {

// Each means what it does in Eigen. A comment lists the parameters of those below it. Programs have these
// numbers built in, so a new one goes at the end.
// clang-format off
enum class Op : std::uint8_t {
  input,
  // Its shape.
  number, identity, linspaced,
  // None. From `exp` to `logistic` they are the elementary functions.
  cast, negate, abs, square, cube, inverse, sign, round, rint, floor, ceil, sqrt, rsqrt, exp, expm1, log, log1p,
  log2, log10, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, erf, logistic, isnan,
  isinf, isfinite, logical_not, add, subtract, multiply, divide, remainder, pow, distance, min, max,
  min_or_nan, max_or_nan, min_number, max_number, equal, not_equal, less, less_equal, greater, greater_equal,
  unordered, logical_and, logical_or, logical_xor, select,
  // None. The divisor is a number other than 0, of an integer type of at most 32 bits.
  divide_by_number, remainder_by_number,
  // The count.
  shift_left, shift_right,
  // The start, count and step for each axis.
  window,
  // The axis and the position on it.
  chip,
  // The axes in their new order.
  permute,
  // Whether elements are counted in column-major order, then the new shape.
  reshape, repeat,
  // The widths before and after each axis.
  pad,
  // The axis.
  concat, take,
  // Whether the axes stay, then the axes.
  sum, product, mean, smallest, largest, all, any, stable_norm,
  // Whether elements are counted in column-major order, then the axis, or -1 for all.
  argmin, argmax,
  // The axis, and whether each element leaves itself out.
  cumsum, cumprod,
  // For each pair of axes that is summed over, that of the first operand and that of the second.
  contract,
};
// clang-format on

using Integers = std::span<const std::int64_t>;

// The position of an operation in its recording.
using Id = int;

struct Operation {
  Op op;
  DType dtype;
  SmallVector<Id, 3> operands;
  Dims parameters;
  Tensor value;  // of an input or a number
};

// Equal operations are recorded once. Numbers are arguments of the plan, and two are one argument only where
// that makes two operations equal, so a number that changes does not change the key.
class SINTER_API Recording {
 public:
  // One that is only prepared reads no elements, and has Eigen evaluate nothing.
  enum class Purpose : std::uint8_t { run, prepare };

  explicit Recording(const EigenDevice& settings, Purpose purpose = Purpose::run)
      : settings(settings), purpose(purpose) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  Id memory(const void* data, DType dtype, Integers shape, Integers strides);
  // Dense memory that is yet to be allocated.
  Id placeholder(DType dtype, Integers shape, Integers strides);
  Id input(Tensor tensor);
  Id number(Tensor value, DType dtype, Integers shape = {});
  Id apply(Op op, DType dtype, std::initializer_list<Id> operands, Integers parameters = {});

  // The first statement of a run gives the table that holds its plan.
  void assign(Id target, Id value, PlanTable& plans);
  // Until the statements have run.
  void keep(std::shared_ptr<const void> memory) { kept_.push_back(std::move(memory)); }
  bool has_statements() const { return !statements_.empty(); }
  // Runs the statements and forgets them, even if that fails.
  void run();
  // The same, but only has their kernels compiled in the background.
  std::shared_future<void> prepare();
  void forget();
  // Whether it should take no more statements.
  bool is_full() const;
  // All that a plan of this value depends on. There must be no statement yet.
  std::vector<std::int64_t> key_of(Id value);

  Tensor lazy(Id value);

  const EigenDevice settings;
  const Purpose purpose;

 private:
  Id append(Operation operation);
  Id find_input(const void* data, DType dtype, Integers shape, Integers strides) const;
  template <class Use>
  void as_call(const Use& use);

  std::array<std::byte, 8192> room_;
  std::pmr::monotonic_buffer_resource arena_{room_.data(), room_.size()};
  std::pmr::vector<Operation> operations_{&arena_};
  std::pmr::vector<std::pair<Id, Id>> statements_{&arena_};
  std::vector<std::shared_ptr<const void>> kept_;
  PlanTable* plans_ = nullptr;
};

// After a failure too, since the statement then tries again, and throws.
inline bool is_over(const std::shared_future<void>& preparing) {
  return preparing.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// In these two, `type` is the text of signature_with<T>().
[[noreturn]] SINTER_API void refuse_fallback(const char* type, const EigenDevice& settings);
SINTER_API void log_fallback(const char* type);

[[noreturn]] SINTER_API void refuse_host_memory(Device device);
// "{operation}: {rule}, but got {given} for shape {shape}"
[[noreturn]] SINTER_API void refuse_shape(const char* operation, const char* rule, Integers given,
                                          Integers shape);

// What an Eigen type asks of a tensor. An extent of -1 may be anything.
SINTER_API void check_mappable(const Tensor& tensor, DType dtype, Integers extents);
SINTER_API void check_strides(const Tensor& tensor, Integers strides);

}  // namespace sinter::detail::eigen
