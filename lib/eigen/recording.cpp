// The warm path of Eigen statements: the recording is the key, and its leaves are a jit call's arguments.
#include "jit/log.hpp"
#include "lib/bindings.hpp"
#include "lib/context_impl.hpp"
#include "lib/eigen/translate.hpp"
#include "lib/primitives.hpp"
#include "lib/tensor_impl.hpp"

#include <sinter/create.hpp>
#include <sinter/error.hpp>

#include <algorithm>

namespace sinter::detail::eigen {
namespace {

constexpr lib::Name name = "Eigen expression";

// As many as fit in a recording's own room.
constexpr std::size_t usual_operations = 64;
// A batch runs when it has this many, since finding equal operations takes quadratic time.
constexpr std::size_t most_operations = 512;

Dims dims_of(Integers values) {
  Dims dims;
  for (const std::int64_t value : values) dims.push_back(value);
  return dims;
}

TensorImpl& impl_of(const Tensor& tensor) { return lib::impl_of(name, tensor); }

bool is_leaf(const Operation& operation) { return operation.op == Op::input || operation.op == Op::number; }

bool same_number(const Operation& a, const Operation& b) {
  return a.op == Op::number && b.op == Op::number && a.dtype == b.dtype && a.parameters == b.parameters &&
         impl_of(a.value).literal->bits == impl_of(b.value).literal->bits;
}

bool is_short_divisor(const Operation& divisor) {
  return divisor.op == Op::number && ir::is_integer(divisor.dtype) && divisor.dtype != DType::int64 &&
         impl_of(divisor.value).literal->bits != 0;
}

}  // namespace

Recording::~Recording() {
  if (has_statements() && purpose == Purpose::run)
    runtime::log(LogLevel::warning, "dropped {} of an EigenBatch's statements, as it was not run",
                 statements_.size());
}

Id Recording::append(Operation operation) {
  operations_.reserve(usual_operations);
  operations_.push_back(std::move(operation));
  return static_cast<Id>(operations_.size()) - 1;
}

Id Recording::find_input(const void* data, DType dtype, Integers shape, Integers strides) const {
  const auto found = std::ranges::find_if(operations_, [&](const Operation& known) {
    if (known.op != Op::input || known.dtype != dtype) return false;
    TensorImpl& tensor = impl_of(known.value);
    return tensor.storage().is_ready() && tensor.address(tensor.offset) == data &&
           std::ranges::equal(tensor.shape, shape) && std::ranges::equal(tensor.strides, strides);
  });
  return found == operations_.end() ? -1 : static_cast<Id>(found - operations_.begin());
}

Id Recording::memory(const void* data, DType dtype, Integers shape, Integers strides) {
  if (const Id known = find_input(data, dtype, shape, strides); known >= 0) return known;
  return input(sinter::borrow(const_cast<void*>(data), dtype, dims_of(shape), dims_of(strides),
                              {.device = settings.device}));
}

Id Recording::placeholder(DType dtype, Integers shape, Integers strides) {
  const Dims extents = dims_of(shape);
  return input(
      lib::view(name, sinter::placeholder(extents, dtype, settings.device), extents, dims_of(strides)));
}

Id Recording::input(Tensor tensor) { return append({Op::input, tensor.dtype(), {}, {}, std::move(tensor)}); }

Id Recording::number(Tensor value, DType dtype, Integers shape) {
  return append({Op::number, dtype, {}, dims_of(shape), std::move(value)});
}

Id Recording::apply(Op op, DType dtype, std::initializer_list<Id> operands, Integers parameters) {
  Operation wanted{op, dtype, operands, dims_of(parameters), {}};

  if ((op == Op::divide || op == Op::remainder) && is_short_divisor(operations_[wanted.operands[1]]))
    op = wanted.op = op == Op::divide ? Op::divide_by_number : Op::remainder_by_number;

  // A view of memory is an argument of its own, so that where it starts is no part of the key.
  if (lib::eigen::rearranges(op) && operations_[wanted.operands[0]].op == Op::input) {
    Tensor view = lib::eigen::rearrange(wanted, operations_[wanted.operands[0]].value);
    if (TensorImpl& impl = impl_of(view); impl.storage().is_ready()) {
      const Id known = find_input(impl.address(impl.offset), dtype, impl.shape, impl.strides);
      return known >= 0 ? known : input(std::move(view));
    }
  }

  Id earliest = 0;
  for (const Id operand : operands)
    if (operations_[operand].op != Op::number) earliest = std::max(earliest, operand + 1);
  const auto same_operand = [&](Id a, Id b) { return a == b || same_number(operations_[a], operations_[b]); };
  for (Id id = earliest; id < std::ssize(operations_); ++id) {
    const Operation& known = operations_[id];
    if (known.op == op && known.dtype == dtype &&
        std::ranges::equal(known.operands, operands, same_operand) && known.parameters == wanted.parameters)
      return id;
  }
  return append(std::move(wanted));
}

void Recording::assign(Id target, Id value, PlanTable& plans) {
  if (statements_.empty()) plans_ = &plans;
  statements_.emplace_back(target, value);
  if (is_full() && purpose == Purpose::run) run();
}

bool Recording::is_full() const { return operations_.size() >= most_operations; }

void Recording::forget() {
  operations_.clear();
  statements_.clear();
  kept_.clear();
}

template <class Use>
void Recording::as_call(const Use& use) {
  // The numbers of a repeated operation, and memory that is read only through a view, are not used.
  SmallVector<bool, 256> is_used(operations_.size(), false);
  for (const auto& [target, value] : statements_) is_used[target] = is_used[value] = true;
  for (std::size_t id = operations_.size(); id-- > 0;)
    if (is_used[id])
      for (const Id operand : operations_[id].operands) is_used[operand] = true;

  const auto trace = [&](const Tensor* stand_ins, Results& /*results*/) {
    std::vector<Tensor> leaves(operations_.size());
    for (std::size_t id = 0; id < operations_.size(); ++id)
      if (is_used[id] && is_leaf(operations_[id])) leaves[id] = *stand_ins++;
    lib::eigen::Translation translation(operations_, std::move(leaves), settings.device);
    for (const auto& [target, value] : statements_) translation.assign(target, value);
  };
  Call call(trace, statements_.size(), operations_.size());
  for (const auto& [target, value] : statements_) call.key.push_back(std::int64_t{target} << 32 | value);
  for (std::size_t id = 0; id < operations_.size(); ++id) {
    if (!is_used[id]) continue;
    const auto& [op, dtype, operands, parameters, value] = operations_[id];
    call.key.push_back(static_cast<std::int64_t>(id << 32 | parameters.size() << 16) |
                       static_cast<int>(dtype) << 8 | static_cast<int>(op));
    for (const Id operand : operands) call.key.push_back(operand);
    for (const std::int64_t parameter : parameters) call.key.push_back(parameter);
    if (is_leaf(operations_[id])) call.tensors.push_back(&value);
  }
  use(call);
}

void Recording::run() try {
  if (has_statements()) {
    as_call([&](Call& call) {
      if (!plans_->run(call))
        throw TraceError(
            "Eigen assignment: it cannot be part of a jit function, whose body runs only when it is traced; "
            "use "
            "lazy() and assign()");
    });
  }
  forget();
} catch (...) {
  forget();
  throw;
}

std::shared_future<void> Recording::prepare() try {
  std::shared_future<void> future;
  if (has_statements()) as_call([&](Call& call) { future = plans_->prepare(call); });
  forget();
  return future;
} catch (...) {
  forget();
  throw;
}

std::vector<std::int64_t> Recording::key_of(Id value) {
  std::vector<std::int64_t> key{lib::current_context().fingerprint()};
  statements_.emplace_back(value, value);
  as_call([&](Call& call) {
    statements_.clear();
    lib::Bindings(call, lib::Bindings::Purpose::describe).append_layouts(call.key);
    key.insert(key.end(), call.key.begin(), call.key.end());
  });
  return key;
}

Tensor Recording::lazy(Id value) {
  std::vector<Tensor> leaves;
  for (const Operation& operation : operations_) {
    if (operation.op == Op::input) impl_of(operation.value).read_only = lib::ReadOnly::const_memory;
    leaves.push_back(operation.value);
  }
  return lib::eigen::Translation(operations_, std::move(leaves), settings.device).value_of(value);
}

}  // namespace sinter::detail::eigen
