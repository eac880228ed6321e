#include "lib/tensor_impl.hpp"

#include "lib/context_impl.hpp"
#include "lib/trace.hpp"

#include <fmt/format.h>

#include <new>

namespace sinter::lib {
namespace {

// The blocks of a few dead tensors, so that borrowing memory for a call does not touch the heap.
struct SpareBlocks {
  std::array<void*, 32> blocks;
  std::size_t count;
  std::size_t capacity;
};

// Trivial, so that it can still be asked while the thread's other objects are destroyed.
constinit thread_local SpareBlocks spare{};

struct SpareBlocksKeeper {
  SpareBlocksKeeper() { spare.capacity = spare.blocks.size(); }
  SpareBlocksKeeper(const SpareBlocksKeeper&) = delete;
  SpareBlocksKeeper& operator=(const SpareBlocksKeeper&) = delete;
  ~SpareBlocksKeeper() {
    spare.capacity = 0;
    while (spare.count > 0) ::operator delete(spare.blocks[--spare.count]);
  }
};

Ref<TensorImpl> new_impl() {
  SpareBlocks& list = spare;
  if (list.count > 0) return Ref<TensorImpl>::adopt(new (list.blocks[--list.count]) TensorImpl);
  thread_local const SpareBlocksKeeper keeper;
  return Ref<TensorImpl>::adopt(new TensorImpl);
}

}  // namespace

void Storage::start_with(Ref<Expression> expression) {
  ready_.store(false, std::memory_order_relaxed);
  hold(std::move(expression));
}

void Storage::hold(Ref<Expression> expression) {
  if (expression_) expression_->has_handle.store(false, std::memory_order_relaxed);
  if (expression) expression->has_handle.store(true, std::memory_order_relaxed);
  has_expression_.store(static_cast<bool>(expression), std::memory_order_release);
  expression_ = std::move(expression);
  read_ = {};
}

Ref<Expression> Storage::expression(Reach read) {
  if (is_placeholder) refuse_placeholder("evaluation");
  const std::scoped_lock guard(lock_);
  if (!expression_) hold(Expression::in_memory(memory_, dtype, elements, device));
  if (read.size() > 0)
    read_ =
        read_.size() == 0 ? read : Reach{std::min(read_.begin, read.begin), std::max(read_.end, read.end)};
  return expression_;
}

void Storage::settle() {
  const std::scoped_lock guard(lock_);
  if (is_ready()) return;
  memory_ = expression_->state().memory;
  ready_.store(true, std::memory_order_release);
}

void Storage::prepare_to_write(Reach written) {
  announce(memory_, runtime::Use::write);
  if (!has_expression_.load(std::memory_order_acquire)) return;
  const std::scoped_lock guard(lock_);
  if (!expression_) return;
  if (expression_->is_shared()) {
    if (written.end <= read_.begin || read_.end <= written.begin) return;
    const std::int64_t skipped = read_.begin / input_grain * input_grain * ir::bytes_of(dtype);
    const std::int64_t bytes = byte_size(read_.end, dtype) - skipped;
    runtime::Queue& queue = current_context().queue(memory_.device);
    Memory copy = memory_of(queue.allocate(bytes), memory_.device);
    queue.copy(copy.data, memory_.data + skipped, bytes);
    copy.data -= skipped;
    expression_->move_to(std::move(copy));
  }
  hold({});
}

void refuse_empty_handle(Name name) {
  throw ValueError(
      fmt::format("{}: the Tensor holds nothing, as it was default-constructed or moved from", name));
}

void refuse_placeholder(Name name) {
  throw ValueError(
      fmt::format("{}: a placeholder has no elements to read or write; it can only be an argument of a jit "
                  "function's prepare, is_ready, explain or export_to",
                  name));
}

Ref<TensorImpl> lazy_tensor(Ref<Expression> expression, const Shape& shape, const Strides& strides) {
  Ref<TensorImpl> impl = TensorImpl::make(expression->node.dtype, expression->device, expression->elements());
  impl->shape = shape;
  impl->strides = strides;
  impl->own_storage.start_with(std::move(expression));
  return impl;
}

Ref<TensorImpl> literal_tensor(ir::Scalar value) {
  Ref<TensorImpl> impl = TensorImpl::make(value.dtype, std::nullopt, 1);
  impl->is_weak = true;
  impl->literal = value;
  impl->own_storage.start_with(Memory{reinterpret_cast<std::byte*>(&impl->literal->bits)});
  return impl;
}

}  // namespace sinter::lib

namespace sinter::detail {

lib::Ref<TensorImpl> TensorImpl::make() {
  lib::Ref<TensorImpl> impl = lib::new_impl();
  impl->own_storage.born_in = lib::Trace::current_id();
  return impl;
}

void TensorImpl::destroy(TensorImpl* impl) noexcept {
  impl->~TensorImpl();
  lib::SpareBlocks& list = lib::spare;
  if (list.count < list.capacity) {
    list.blocks[list.count++] = impl;
  } else {
    ::operator delete(impl);
  }
}

lib::Ref<TensorImpl> TensorImpl::alias(const Shape& its_shape, const Strides& its_strides,
                                       std::int64_t its_offset) {
  lib::Ref<TensorImpl> view = lib::new_impl();
  view->shape = its_shape;
  view->strides = its_strides;
  view->offset = its_offset;
  view->read_only = read_only;
  view->base = lib::Ref<TensorImpl>::share(&owner());
  return view;
}

}  // namespace sinter::detail
