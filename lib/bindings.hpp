// What the tensors of one call of a jit function are, and where they lie.
#pragma once

#include "lib/traced_function.hpp"

namespace sinter::lib {

class Bindings {
 public:
  // Evaluates the arguments that are still lazy.
  explicit Bindings(const detail::Call& call);

  void add_captured(const std::vector<Tensor>& captured);
  // All about the inputs that a plan depends on, but for their overlaps.
  void append_layouts(decltype(detail::Call::key)& key) const;
  // Inputs that are only read may overlap as they like. `written` is sorted.
  Overlaps overlaps(const std::vector<int>& written) const;

  SmallVector<TensorImpl*, 16> inputs;
  // The lowest address of each input, or its value if it is a number.
  runtime::Words words;

 private:
  void locate(TensorImpl& tensor);
  bool spans_meet(int a, int b) const { return words[a] < ends_[b] && words[b] < ends_[a]; }
  bool are_interleaved(int a, int b) const;
  void share_memory(std::span<const int> sharers, Overlaps& found) const;

  // The address past each input; zero if it has no memory.
  runtime::Words ends_;
};

}  // namespace sinter::lib
