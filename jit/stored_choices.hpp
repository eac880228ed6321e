// The tuner's choices that a cache folder holds. Each is the text of a schedule, or is empty for the default.
#pragma once

#include "jit/disk_cache.hpp"
#include "jit/draft.hpp"

namespace sinter::runtime {

// A task must still have its default launches.
class StoredChoices {
 public:
  // With no folder it finds nothing and keeps nothing.
  StoredChoices(DiskCache* disk, const Draft& draft, const Queue& queue)
      : disk_(disk), draft_(draft), queue_(queue) {}

  // Nothing if there is none, or it is not legal.
  std::optional<std::string> find(const Task& task) const;
  void store(const Task& task, const std::string& choice) const;

 private:
  DiskCache::Name name_of(const Task& task) const;

  DiskCache* disk_;
  const Draft& draft_;
  const Queue& queue_;
};

}  // namespace sinter::runtime
