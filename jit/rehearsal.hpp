// Goes through a plan on its real arguments, but writes only to memory of its own. An argument that the plan
// writes is copied first, so nothing of the host's needs putting back, and no thread can see a trial.
#pragma once

#include "jit/draft.hpp"
#include "jit/kernel_cache.hpp"

#include <map>

namespace sinter::runtime {

// Its members throw MemoryError if there is no room.
class Rehearsal {
 public:
  Rehearsal(const Draft& draft, Queue& queue, std::span<const std::uint64_t> arguments);

  // Tasks are taken in order. Each must have been run, to the end, before the next begins.
  void begin(const Task& task);
  // Runs launches of that task, from the state in which it began, and gives the seconds of one go.
  double time(const Launches& launches, std::span<const Binary> binaries, int repeats = 1);

 private:
  struct Place {
    std::byte* address;
    Allocation memory;
  };
  struct Backup {
    std::byte* address;
    std::int64_t bytes;
    Allocation copy;
  };

  std::byte* address_of(int buffer, const Launches& launches, std::map<int, Place>& new_places);
  std::byte* copy_argument(int buffer, const std::byte* original, std::int64_t bytes);
  void back_up(std::byte* address, std::int64_t bytes);

  const Draft& draft_;
  Queue& queue_;
  std::span<const std::uint64_t> arguments_;
  std::map<int, const Task*> last_user_;
  std::map<int, Place> places_;
  std::vector<Backup> backups_;
};

}  // namespace sinter::runtime
