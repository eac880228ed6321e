// What a back end provides. Every member may be called from any thread.
#pragma once

#include "ir/limits.hpp"
#include "ir/loops.hpp"
#include "ir/machine.hpp"

#include <sinter/context.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::ir {
struct Kernel;
struct Schedule;
}  // namespace sinter::ir

namespace sinter::runtime {

// Device memory, aligned to at least `allocation_alignment`, that goes back to its pool with the last copy.
// It may be let go while kernels that use it are still queued.
using Allocation = std::shared_ptr<void>;
inline constexpr int allocation_alignment = Allocator::alignment;

// What keeps memory alive: an Allocation, or what a queue has adopted.
using Owner = std::shared_ptr<const void>;

enum class Use : std::uint8_t { read, write };

// A compiled kernel. It may be destroyed while its launches are still queued.
class Executable {
 public:
  virtual ~Executable() = default;
};

struct Launch {
  const Executable* kernel;
  std::vector<std::uint64_t> words;
  std::int64_t blocks;
};

// A kind of processor to compile for, present or not. Targets live as long as the process.
class Target {
 public:
  virtual ~Target() = default;

  virtual const std::string& name() const = 0;
  virtual const ir::Machine& machine() const = 0;
  virtual ir::Limits limits() const = 0;
  // No result depends on `threads`, which is as in Queue.
  virtual ir::Schedule schedule(const ir::Kernel& kernel, int threads) const = 0;
  // A few legal schedules that differ a little from this one, for the tuner to time.
  virtual std::vector<ir::Schedule> candidates(const ir::Kernel& kernel,
                                               const ir::Schedule& around) const = 0;

  virtual std::shared_ptr<const Executable> compile(const ir::Loops& loops) const = 0;
  virtual std::string source(const ir::Loops& loops) const = 0;
  virtual std::string assembly(const ir::Loops& loops) const = 0;

  virtual bool has_images() const { return false; }
  // Compiles to bytes that every later release can load. The processor need not be present. This and `load`
  // throw DeviceError if the target has no images.
  virtual std::string image(const ir::Loops& /*loops*/) const { refuse_images(); }
  // Neither this nor launching the result opens a compiler. Throws FileError if the image is malformed or
  // another target's, and DeviceError if it is for a CPU and this one cannot run it.
  virtual std::shared_ptr<const Executable> load(std::string_view /*image*/) const { refuse_images(); }
  // Names the compiler, and all else outside libsinter that decides an image's bytes.
  virtual std::string toolchain() const { return {}; }

 protected:
  [[noreturn]] void refuse_images() const {
    throw DeviceError("kernels for the target \"" + name() +
                      "\" cannot be stored: only machine code for x86-64 and for NVIDIA's GPUs can");
  }
};

// One context's line of work on one device. Work happens in the order given. It may be destroyed while work
// is still queued, and its allocations may outlive it.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual const Target& target() const = 0;
  // How many of the host's threads run a kernel.
  virtual int threads() const { return 1; }
  // The make of the processor. What was timed on one says little about another.
  virtual std::string model() const { return {}; }

  // Throws MemoryError, naming the size and the device, if there is no room. Zero bytes give a null pointer.
  virtual Allocation allocate(std::int64_t bytes) = 0;
  // Wraps the host's owner of borrowed memory, so that it too is kept until the work that uses it is over.
  virtual Owner adopt(void* memory, Owner owner) = 0;
  // Comes before any work on memory that this queue has not just allocated. It puts that work after what
  // other queues of the device do to the memory.
  virtual void announce(std::span<const Owner* const> memories, Use use) = 0;

  // The kernel comes from this queue's target. A CPU throws the kernel's fault from here.
  virtual void launch(const Executable& kernel, std::span<const std::uint64_t> words,
                      std::int64_t blocks) = 0;

  // Whether work is being recorded into a graph, so that it cannot be waited for.
  virtual bool is_capturing() { return false; }
  // Runs these one after another, waits for them, and gives the seconds that they took. Their faults are
  // dropped.
  virtual double time(std::span<const Launch> launches) = 0;

  // The host may reuse `from` as soon as this returns.
  virtual void upload(void* to, const void* from, std::int64_t bytes) = 0;
  // Waits for the data, then does as `check`.
  virtual void download(void* to, const void* from, std::int64_t bytes) = 0;
  // Within the device.
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;

  // Waits for all work, then does as `check`.
  virtual void synchronize() = 0;
  // Throws, once, a fault that a kernel has reported. Never waits.
  virtual void check() = 0;
};

// A family of devices. Back ends live as long as the process, and load nothing until they have to.
class Backend {
 public:
  virtual ~Backend() = default;

  // Throws DeviceError, naming the cause, if the device is not there. A missing compiler is an error only
  // once something is compiled, so that memory works without one.
  virtual std::unique_ptr<Queue> open(int ordinal, const Options& options) = 0;
  // Whether `open` and compiling would both work.
  virtual bool is_available(int ordinal, const Options& options) noexcept = 0;
  // Null if the name is none of this back end's.
  virtual const Target* find_target(const std::string& name) = 0;

  // Neither of these starts a device that is not in use.
  virtual void limit_pools(std::optional<std::int64_t> bytes) = 0;
  virtual void empty_pools() = 0;
};

}  // namespace sinter::runtime
