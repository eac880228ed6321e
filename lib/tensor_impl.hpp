// What a Tensor points to: a strided view of a storage. A storage is what its views have in common, so that
// they alias: an expression at first, and memory once that has been evaluated.
#pragma once

#include "ir/scalar.hpp"
#include "lib/expression.hpp"
#include "lib/layout.hpp"

#include <sinter/create.hpp>
#include <sinter/tensor.hpp>

#include <mutex>
#include <string_view>

namespace sinter::lib {

using Name = std::string_view;

class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (expression_) hold({});
  }

  bool is_ready() const { return ready_.load(std::memory_order_acquire); }
  // Only once it is ready. From then on its address never changes.
  const Memory& memory() const { return memory_; }

  // These two are for a storage that no other thread has seen yet, or that a trace owns.
  void start_with(Memory memory) {
    memory_ = std::move(memory);
    ready_.store(true, std::memory_order_relaxed);
  }
  void start_with(Ref<Expression> expression);

  // Its present value, for an expression that will read these elements of it.
  Ref<Expression> expression(Reach read = {});

  // Takes the memory of its expression, which has been evaluated.
  void settle();
  // Announces the write, and gives the expressions that may still read these elements a copy of what they
  // read.
  void prepare_to_write(Reach elements);

  DType dtype = DType::float32;
  std::optional<Device> device;
  std::int64_t elements = 0;
  bool is_borrowed = false;
  // It is never ready, and has no expression either.
  bool is_placeholder = false;
  TraceId born_in = untraced;

 private:
  void hold(Ref<Expression> expression);

  SpinLock lock_;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> has_expression_ = false;  // spares a warm call the lock
  Memory memory_;
  // Beside memory there is one only if something has read it.
  Ref<Expression> expression_;
  Reach read_;  // by all that was built on `expression_`
};

// Why a tensor cannot be assigned into.
enum class ReadOnly : std::uint8_t { no, const_memory, rearranged };

}  // namespace sinter::lib

namespace sinter::detail {

struct TensorImpl : lib::Counted {
  // With a storage of its own, which is still to be started.
  static lib::Ref<TensorImpl> make();
  static lib::Ref<TensorImpl> make(DType dtype, std::optional<Device> device, std::int64_t elements) {
    lib::Ref<TensorImpl> impl = make();
    impl->own_storage.dtype = dtype;
    impl->own_storage.device = device;
    impl->own_storage.elements = elements;
    return impl;
  }
  static void destroy(TensorImpl* impl) noexcept;

  // Another view of the same storage. The offset is from the storage's start.
  lib::Ref<TensorImpl> alias(const Shape& shape, const Strides& strides, std::int64_t offset);

  TensorImpl& owner() { return base ? *base : *this; }
  lib::Storage& storage() { return owner().own_storage; }
  DType dtype() { return storage().dtype; }
  std::int64_t size() const { return product(shape); }
  // Within the storage.
  lib::Reach reach() const {
    const lib::Reach own = lib::reach_of(shape, strides);
    return {offset + own.begin, offset + own.end};
  }
  void prepare_to_write() { storage().prepare_to_write(reach()); }
  // Of an element of the storage, once that is ready.
  std::byte* address(std::int64_t element) {
    return storage().memory().data + element * ir::bytes_of(dtype());
  }
  lib::Memory memory_at(std::int64_t element) {
    return storage().memory().at(element * ir::bytes_of(dtype()));
  }

  Shape shape;
  Strides strides;
  std::int64_t offset = 0;
  bool is_weak = false;
  lib::ReadOnly read_only = lib::ReadOnly::no;
  // A number that the host gave. The storage's memory is its bits.
  std::optional<ir::Scalar> literal;

  // A view borrows the storage of its base; this saves most tensors an allocation.
  lib::Ref<TensorImpl> base;
  lib::Storage own_storage;
};

struct TensorAccess {
  static Tensor wrap(lib::Ref<TensorImpl> impl) {
    Tensor tensor;
    tensor.impl_ = impl.leak();
    return tensor;
  }
  static TensorImpl* impl(const Tensor& tensor) { return tensor.impl_; }
};

}  // namespace sinter::detail

namespace sinter::lib {

using detail::TensorImpl;

[[noreturn]] void refuse_empty_handle(Name name);
[[noreturn]] void refuse_placeholder(Name name);

inline TensorImpl& impl_of(Name name, const Tensor& tensor) {
  TensorImpl* impl = detail::TensorAccess::impl(tensor);
  if (impl == nullptr) refuse_empty_handle(name);
  return *impl;
}

// For a use that needs the tensor's elements.
inline TensorImpl& with_values(Name name, TensorImpl& tensor) {
  if (tensor.storage().is_placeholder) refuse_placeholder(name);
  return tensor;
}
inline TensorImpl& with_values(Name name, const Tensor& tensor) {
  return with_values(name, impl_of(name, tensor));
}

inline Tensor wrap(Ref<TensorImpl> impl) { return detail::TensorAccess::wrap(std::move(impl)); }
inline Tensor handle_on(TensorImpl& impl) { return wrap(Ref<TensorImpl>::share(&impl)); }

// A dense tensor whose storage is the expression.
Ref<TensorImpl> lazy_tensor(Ref<Expression> expression, const Shape& shape, const Strides& strides);
Ref<TensorImpl> literal_tensor(ir::Scalar value);
// Fresh row-major memory.
Tensor allocate(const Shape& shape, DType dtype, Device device);
// Row-major if `strides` is null.
Tensor borrow(Name name, const void* data, bool writable, DType dtype, const Shape& shape,
              const Strides* strides, const BorrowOptions& options);

}  // namespace sinter::lib
