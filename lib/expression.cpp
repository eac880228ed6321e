#include "lib/expression.hpp"

#include <algorithm>
#include <mutex>

namespace sinter::lib {
namespace {

constinit std::atomic<std::uint64_t> next_sequence = 0;

}  // namespace

void Siblings::join(std::span<const Ref<Expression>> results) {
  const auto siblings = std::make_shared<Siblings>();
  siblings->members_.reserve(results.size());
  for (const Ref<Expression>& result : results) {
    siblings->members_.push_back(result.get());
    result->siblings = siblings;
  }
}

std::vector<Ref<Expression>> Siblings::alive() {
  std::vector<Ref<Expression>> found;
  const std::scoped_lock guard(lock_);
  found.reserve(members_.size());
  for (Expression* member : members_)
    if (member->try_retain()) found.push_back(Ref<Expression>::adopt(member));
  return found;
}

// A sole reference is let go without being counted down, so it may since have got company.
bool Siblings::leave(Expression& result) {
  const std::scoped_lock guard(lock_);
  if (result.is_shared() && !result.release()) return false;
  std::erase(members_, &result);
  return true;
}

Expression::Expression(ir::Node its_node, State state, std::optional<Device> device, TraceId trace)
    : node(std::move(its_node)),
      device(device),
      trace(trace),
      sequence(next_sequence++),
      elements_(node.kind == ir::NodeKind::write || node.scatters() ? state.operands[0]->elements()
                                                                    : node.points() / node.reduced_points()),
      state_(std::move(state)) {}

Ref<Expression> Expression::make(ir::Node node, Operands operands, std::optional<Device> device,
                                 TraceId trace) {
  for (const Ref<Expression>& operand : operands) trace = std::max(trace, operand->trace);
  return Ref<Expression>::adopt(new Expression(std::move(node), {{}, std::move(operands)}, device, trace));
}

Ref<Expression> Expression::in_memory(Memory memory, DType dtype, std::int64_t elements,
                                      std::optional<Device> device) {
  ir::Node node{.kind = ir::NodeKind::input, .dtype = dtype, .extents = {elements}};
  return Ref<Expression>::adopt(new Expression(std::move(node), {std::move(memory), {}}, device, untraced));
}

Ref<Expression> Expression::transfer(Ref<Expression> source, std::int64_t first, std::int64_t count,
                                     Device device) {
  ir::Node node{.kind = ir::NodeKind::input,
                .dtype = source->node.dtype,
                .extents = {count},
                .operands = {{-1, first, {1}}}};
  return make(std::move(node), {std::move(source)}, device);
}

void Expression::destroy(Expression* expression) noexcept {
  while (expression != nullptr) {
    Expression* next = expression->next_to_destroy_;
    if (expression->siblings && !expression->siblings->leave(*expression)) {
      expression = next;
      continue;
    }
    for (Ref<Expression>& reference : expression->state_.operands) {
      Expression* operand = reference.leak();
      if (operand->release()) operand->next_to_destroy_ = std::exchange(next, operand);
    }
    delete std::exchange(expression, next);
  }
}

Expression::State Expression::state() const {
  const std::scoped_lock guard(lock_);
  return state_;
}

// What is let go dies after the lock, since that may run the host's deleters.
void Expression::settle(Memory memory) {
  State other{std::move(memory), {}};
  const std::scoped_lock guard(lock_);
  if (state_.memory.data == nullptr) std::swap(state_, other);
}

void Expression::move_to(Memory memory) {
  const std::scoped_lock guard(lock_);
  std::swap(state_.memory, memory);
}

}  // namespace sinter::lib
