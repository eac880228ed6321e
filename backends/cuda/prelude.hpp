// The functions that a kernel's source defines for itself, since including CUDA's headers would double the
// time that NVRTC takes. A kernel gets only those that it calls.
#pragma once

#include "ir/loops.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace sinter::cuda {

enum class Memory : std::uint8_t {
  read_only,  // global, and not written by this launch
  global,
  streamed,  // global, and not to be kept in the caches
  shared,
  peer,  // the shared memory of a block of the cluster
};

// One load or store instruction. It moves words of 4 or 8 bytes, or the low 1 or 2 bytes of one.
struct Access {
  Memory memory;
  int bytes;
  int word_bytes;
  bool masked;

  int words() const { return bytes < word_bytes ? 1 : bytes / word_bytes; }
};

// Each member but `text` defines a function, and gives its name.
class Prelude {
 public:
  // One of the fixed functions listed in prelude.cpp.
  std::string function(std::string_view name);
  // (address, rank if a peer's, mask if masked), giving a struct whose `word` is an array.
  std::string load(const Access& access);
  // (address, each word, mask if masked)
  std::string store(const Access& access);

  std::string text() const;

 private:
  std::map<std::string, std::string, std::less<>> definitions_;
};

}  // namespace sinter::cuda
