// The binaries of one family (see kernel_cache.hpp) that a cache folder holds.
//
// Which literals a binary takes as arguments depends on the order in which its process met sizes. So a lookup
// asks for any binary that serves, and all that one process could run, the next can run in any order.
#pragma once

#include "jit/disk_cache.hpp"
#include "jit/disk_key.hpp"

namespace sinter::runtime {

class StoredFamily {
 public:
  struct Found {
    std::vector<bool> lifted;
    std::shared_ptr<const Executable> executable;
  };

  // Not the host's function for a CPU, nor source that depends on files which its key does not cover.
  static bool can_hold(const Target& target, const ir::Loops& loops);

  // It keeps the target and the folder. The members are about these loops' literals.
  StoredFamily(DiskCache& disk, const Target& target, const ir::Loops& loops, const ir::Skeleton& skeleton);

  // The one with the most numbers built in.
  std::optional<Found> find() const;
  void store(const std::vector<bool>& lifted, std::string_view image) const;

 private:
  std::optional<Found> best_of(std::span<const DiskCache::Name> names) const;

  DiskCache& disk_;
  const Target& target_;
  std::vector<ir::Literal> literals_;
  Hash general_;  // the group of binaries that take some literals as arguments
  Hash exact_;    // The others have a group each, since every process may add one.
};

}  // namespace sinter::runtime
