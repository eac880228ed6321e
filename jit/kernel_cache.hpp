// The process's compiled kernels.
//
// Loops of one structure form a family. Its first binary has every number built in. When the same structure
// comes with other numbers, those that differ become arguments of the next binary, which then serves them
// all.
#pragma once

#include "ir/literals.hpp"
#include "jit/backend.hpp"
#include "jit/lru.hpp"
#include "jit/workers.hpp"

#include <memory>
#include <mutex>
#include <vector>

namespace sinter::runtime {

class DiskCache;

struct Binary {
  std::shared_ptr<const Executable> executable;
  // To be passed after the loops' own argument words.
  std::vector<std::uint64_t> literals;
};

class KernelCache {
 public:
  // Compiles the missing ones in parallel, outside the lock, and waits for any that another thread is on.
  // With a cache folder, it looks there first, and stores there what it compiles.
  std::vector<Binary> find_or_compile(const Target& target, std::span<const ir::Loops* const> kernels,
                                      const Workers& workers, DiskCache* disk = nullptr);

  std::int64_t size() const;
  void set_limit(std::int64_t limit);
  void clear();

 private:
  struct Variant;
  using Family = std::vector<std::shared_ptr<Variant>>;

  // Also says whether the variant is new, and so the caller's to compile.
  std::pair<std::shared_ptr<Variant>, bool> claim(const Target& target, const ir::Loops& loops,
                                                  const ir::Skeleton& skeleton, DiskCache* disk);
  Lru<Family>::Entries shrink_to(std::int64_t limit);

  mutable std::mutex mutex_;
  Lru<Family> families_;
  std::int64_t size_ = 0;
  std::int64_t limit_ = CacheLimits{}.kernels;
};

KernelCache& kernel_cache();

}  // namespace sinter::runtime
