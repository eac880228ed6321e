// Keeps freed host memory for reuse, since faulting in fresh pages costs more than most kernels do.
#pragma once

#include "jit/backend.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

namespace sinter::cpu {

// Blocks of this size or more start on such a boundary, and ask for huge pages.
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

// A pool must outlive its allocations.
class Pool {
 public:
  // Not a share of the machine's memory, of which a container may have little.
  static constexpr std::int64_t default_limit = std::int64_t{2} << 30;

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { empty(); }

  runtime::Allocation allocate(std::int64_t bytes);

  // Past the limit, the blocks that have been idle longest go back to the system.
  void set_limit(std::int64_t bytes);
  void empty();
  std::int64_t idle_bytes() const;

 private:
  struct IdleBlock {
    void* address;
    std::uint64_t since;
  };

  void* reuse(std::size_t size);
  void give_back(void* address, std::size_t size) noexcept;
  void shrink_to(std::size_t bytes);

  mutable std::mutex mutex_;
  std::map<std::size_t, std::deque<IdleBlock>> idle_;  // by size, and then oldest first
  std::size_t idle_bytes_ = 0;
  std::size_t limit_ = default_limit;
  std::uint64_t clock_ = 0;
};

}  // namespace sinter::cpu
