// One run of a jit function's body, with stand-ins in place of the tensors that come from outside it.
#pragma once

#include "lib/tensor_impl.hpp"

#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace sinter::lib {

// Says why a traced tensor cannot be used here.
[[noreturn]] void refuse_traced(Name name, TraceId trace);

// Throws if the storage holds what some trace computes.
void check_untraced(Name name, Storage& storage);

// Where a tensor's first element is, for operators.
struct Place {
  Storage& storage;
  std::int64_t offset;
};

// While it lives, it is this thread's current trace.
class Trace {
 public:
  // An argument of the function, or the whole of a storage that it captured. Argument word i is the lowest
  // address of input i, or its value if it lies on no device.
  struct Input {
    Tensor actual;
    Tensor stand_in;
  };

  // Inputs that share memory: the lowest of them, and how many elements they cover together.
  struct Overlap {
    int lowest;
    std::int64_t elements;
    std::int64_t offset;  // of this input's lowest element
  };

  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  static Trace* current();
  static TraceId current_id();

  // The tensor's own place, or if the current trace captures it, its stand-in's.
  static Place place_of(Name name, TensorImpl& tensor);
  // Throws if the current trace has written to this captured storage, so that its memory is out of date.
  static void check_unwritten(Name name, const Storage& storage);
  static bool is_written(const Input& input);

  // Only the tensor's layout counts, so it may be lazy or a placeholder.
  void add_input(const Tensor& actual, const std::optional<Overlap>& overlap, bool captured);
  const std::vector<Input>& inputs() const { return inputs_; }

  // For an input's storage, its value as an array in that input's memory; for any other, nothing. A write to
  // the whole storage only replaces its value, and reaches memory when this is asked for.
  Ref<Expression> in_memory(Storage& storage);
  // Takes the storage's value to be in its memory already.
  void wrote_in_place(Storage& storage) { in_memory_.at(&storage) = storage.expression(); }

 private:
  using CaptureKey = std::tuple<const void*, std::int64_t, DType>;
  static CaptureKey key_of(const Storage& storage);

  TraceId id_;
  Trace* outer_;
  std::vector<Input> inputs_;
  std::map<CaptureKey, std::size_t> captures_;
  std::unordered_map<int, Ref<TensorImpl>> storages_;  // by word
  std::unordered_map<const Storage*, Ref<Expression>> in_memory_;
};

// Of an element of the storage. Memory that is yet to be allocated will be aligned at least as well as this
// asks.
int alignment_at(TensorImpl& tensor, std::int64_t element);

}  // namespace sinter::lib
