// The lazy graph. An expression is a value that never changes: evaluating it only trades its operands for
// memory, and a write to that memory first moves it to a copy.
#pragma once

#include "ir/graph.hpp"
#include "lib/ref.hpp"

#include <sinter/device.hpp>

#include <cstddef>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace sinter::lib {

struct Memory {
  std::byte* data = nullptr;
  Device device = {};
  // On a GPU, null or from one of the device's queues.
  std::shared_ptr<const void> owner = {};

  Memory at(std::int64_t bytes) const { return {data + bytes, device, owner}; }
};

// A kernel's input starts at the part that is read, so that slices taken at different places share a plan.
// Moving it by a multiple of this many elements keeps its alignment.
inline constexpr std::int64_t input_grain = 16;

// Which jit trace something belongs to. They are never reused.
using TraceId = std::uint64_t;
inline constexpr TraceId untraced = 0;

class Expression;

// The results of one call of a host's kernel. It must run only once, so whatever evaluates one of them
// evaluates all that are still alive.
class Siblings {
 public:
  static void join(std::span<const Ref<Expression>> results);
  std::vector<Ref<Expression>> alive();
  // For one whose last reference has gone. False if another thread has meanwhile found it here.
  bool leave(Expression& result);

 private:
  SpinLock lock_;
  std::vector<Expression*> members_;
};

class Expression : public Counted {
 public:
  using Operands = std::vector<Ref<Expression>>;

  // The accesses of `node` go with `operands`, in order.
  static Ref<Expression> make(ir::Node node, Operands operands, std::optional<Device> device,
                              TraceId trace = untraced);
  static Ref<Expression> in_memory(Memory memory, DType dtype, std::int64_t elements,
                                   std::optional<Device> device);
  // A copy of consecutive elements of `source` on another device.
  static Ref<Expression> transfer(Ref<Expression> source, std::int64_t first, std::int64_t count,
                                  Device device);
  // Without recursion, however long the chain.
  static void destroy(Expression* expression) noexcept;

  // Memory if it has been evaluated, else its operands.
  struct State {
    Memory memory;
    Operands operands;
  };
  State state() const;
  // Keeps the memory that it has, if another thread was faster.
  void settle(Memory memory);
  void move_to(Memory memory);

  std::int64_t elements() const { return elements_; }
  bool is_transfer() const { return node.kind == ir::NodeKind::input && node.is_computed(); }

  const ir::Node node;
  // Nothing for a single value that was made from numbers alone.
  const std::optional<Device> device;
  const TraceId trace;
  // Operands, and whatever read an array before a write to it, have lower numbers.
  const std::uint64_t sequence;

  // Whether a tensor stands for it, so that the host may ask for it again.
  std::atomic<bool> has_handle = false;
  std::atomic<unsigned> times_computed = 0;
  std::shared_ptr<Siblings> siblings;

 private:
  Expression(ir::Node node, State state, std::optional<Device> device, TraceId trace);

  std::int64_t elements_;
  mutable SpinLock lock_;
  State state_;

  Expression* next_to_destroy_ = nullptr;
};

}  // namespace sinter::lib
