// What names an entry of a cache folder. It must mean the same in another process, so it holds no address.
#pragma once

#include "ir/literals.hpp"
#include "jit/backend.hpp"
#include "jit/bytes.hpp"
#include "jit/hash.hpp"

namespace sinter::runtime {

class DiskKey {
 public:
  // Starts with the builds of sinter and of the target's compiler. So no entry is ever read by other code
  // than wrote it, and entries need no version of their own.
  DiskKey(std::string_view purpose, const Target& target);

  DiskKey& add(std::int64_t number);
  DiskKey& add(std::string_view text);
  DiskKey& add(std::span<const ir::Literal> literals);
  // All that decides the code, but for the literals.
  DiskKey& add_structure(const ir::Loops& loops, const ir::Skeleton& skeleton);

  Hash hash() const { return hash_of(writer_.bytes()); }

 private:
  ByteWriter writer_;
};

}  // namespace sinter::runtime
