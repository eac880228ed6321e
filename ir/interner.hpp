// Finds the equal of an element among those that a list already has. It holds only their positions, in one
// flat table, since a node for each would cost more than all the rest of building a kernel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace sinter::ir {

class Interner {
 public:
  // Gives a position of this hash at which `is_equal` holds. If there is none it notes `next`, and gives
  // that.
  template <class IsEqual>
  int find_or_add(std::uint64_t hash, int next, IsEqual is_equal) {
    if (2 * count_ >= slots_.size()) grow();
    const auto tag = static_cast<std::uint32_t>(hash);
    Slot& slot = probe(tag, is_equal);
    if (slot.position < 0) {
      slot = {tag, next};
      ++count_;
    }
    return slot.position;
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    int position = -1;
  };

  template <class IsEqual>
  Slot& probe(std::uint32_t tag, IsEqual is_equal) {
    for (std::size_t at = tag;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.position < 0 || (slot.tag == tag && is_equal(slot.position))) return slot;
    }
  }

  void grow() {
    const auto old = std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(4 * slots_.size(), 64)));
    for (const Slot& slot : old)
      if (slot.position >= 0) probe(slot.tag, [](int) { return false; }) = slot;
  }

  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

}  // namespace sinter::ir
