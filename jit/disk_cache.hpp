// A bounded folder of named byte strings, which any number of threads and processes share.
//
// It takes no lock on disk. An entry appears whole, by a rename, and carries a checksum. Nothing here throws
// FileError: what cannot be read is missing, and what cannot be written is dropped.
#pragma once

#include "jit/hash.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace sinter::runtime {

class File;

class DiskCache {
 public:
  // The entries of one group can be listed.
  struct Name {
    Hash group;
    Hash member = {};
  };

  // The process's one object for the folder, which is never destroyed, and creates nothing until it has to.
  // Null, after a warning, if the path is relative and there is no working directory.
  static DiskCache* at(const std::string& folder);
  // For each folder, from its next write on.
  static void set_limit(std::int64_t bytes);

  std::optional<std::string> read(const Name& name) const;
  std::vector<Name> list(Hash group) const;
  void write(const Name& name, std::string_view bytes);

 private:
  explicit DiskCache(std::string folder) : folder_(std::move(folder)) {}

  std::string shard_of(Hash group) const;
  void account_for(std::int64_t blocks, File& ledger);
  std::int64_t shrink_to(std::int64_t blocks) const;

  const std::string folder_;
  std::mutex ledger_mutex_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace sinter::runtime
