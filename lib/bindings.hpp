// What the tensors of one call of a jit function are, and where they lie.
#pragma once

#include "lib/traced_function.hpp"
#include "lib/writes.hpp"

#include <map>

namespace sinter::lib {

class Bindings {
 public:
  // For a run, tensors that are still lazy are evaluated. Otherwise they and placeholders get made-up
  // addresses, which align and overlap as real ones would.
  enum class Purpose : std::uint8_t { run, describe };

  explicit Bindings(const detail::Call& call, Purpose purpose = Purpose::run);

  Purpose purpose() const { return imagined_ ? Purpose::describe : Purpose::run; }
  void add_captured(const std::vector<Tensor>& captured);
  // All about the inputs that a plan depends on, but for their overlaps.
  void append_layouts(decltype(detail::Call::key)& key) const;
  // Whether an argument can be written is no part of the key, so that a placeholder stands for const memory
  // too.
  void check_writable(const std::vector<int>& written, int arguments) const {
    for (const int input : written)
      if (input < arguments && inputs[input]->read_only != ReadOnly::no) check_target("jit", *inputs[input]);
  }
  // Inputs that are only read may overlap as they like. `written` is sorted.
  Overlaps overlaps(const std::vector<int>& written) const;
  StoreAlignment store_alignment(const std::vector<int>& large_written) const {
    return !large_written.empty() && start_lines(large_written) ? StoreAlignment::cache_lines
                                                                : StoreAlignment::anywhere;
  }
  // A placeholder may also stand for memory from malloc, which starts anywhere in a cache line.
  bool may_have(StoreAlignment alignment, const std::vector<int>& large_written) const;

  // Before a run on a GPU, which reads these constants too.
  void announce_reads(Device device, std::span<const Memory> constants) const;

  SmallVector<TensorImpl*, 16> inputs;
  // The lowest address of each input, or its value if it is a number.
  runtime::Words words;

 private:
  void locate_from(std::size_t first);
  void locate(TensorImpl& tensor);
  void describe(std::span<TensorImpl* const> tensors);
  void imagine(TensorImpl& tensor);
  bool spans_meet(int a, int b) const { return words[a] < ends_[b] && words[b] < ends_[a]; }
  bool start_lines(const std::vector<int>& some) const;
  bool are_interleaved(int a, int b) const;
  void share_memory(std::span<const int> sharers, Overlaps& found) const;

  // The address past each input; zero if it has no memory.
  runtime::Words ends_;

  struct Imagined {
    std::map<const Storage*, std::uint64_t> starts;
    // No process has addresses with the top bit set.
    std::uint64_t next = std::uint64_t{1} << 63;
  };
  std::unique_ptr<Imagined> imagined_;  // null for a run
};

}  // namespace sinter::lib
