// All that is decided about a graph before anything is compiled: its kernels, as loops, and its memory.
#pragma once

#include "ir/graph.hpp"
#include "ir/loops.hpp"
#include "jit/backend.hpp"
#include "jit/workers.hpp"

#include <sinter/explain.hpp>

#include <cstdint>
#include <vector>

namespace sinter::runtime {

class DiskCache;

// A run fills a table of 64-bit slots: the arguments, then the outputs' addresses, then the temporaries'.
struct Slots {
  int arguments = 0;
  // Zero for an output that is written into an input.
  std::vector<std::int64_t> output_bytes;
  // Where each lies in one block of `temporary_bytes`.
  std::vector<std::int64_t> temporary_offsets;
  std::int64_t temporary_bytes = 0;
};

struct KernelDesign {
  ir::Loops loops;
  std::int64_t blocks;
  // Its argument words: the ids of its buffers, then the slots of its scalars.
  std::vector<int> buffers;
  std::vector<int> scalars;
  KernelReport report;
  // For the host's kernel, the bytes by which each buffer's address is moved.
  std::vector<std::int64_t> offsets = {};
  std::vector<std::uint64_t> numbers = {};  // the words after its scalars
  std::vector<int> slots = {};              // for its buffers and scalars, once memory is laid out
};

struct Design {
  Slots slots;
  std::vector<KernelDesign> kernels;
};

// As Options::schedule.
using Chooser = std::function<std::string(const KernelReport&)>;

// What a design depends on besides its graph and target.
struct Settings {
  bool fuse = true;
  bool allow_tf32 = false;
  int threads = 1;
  bool autotune = false;
  Chooser schedule = {};
  // Keeps binaries and the tuner's choices. Null unless the target has images.
  DiskCache* disk = nullptr;
};

// The graph's inputs and scalars are bound to the first `arguments` slots.
Design design(const ir::Graph& graph, int arguments, const Target& target, const Settings& settings,
              const Workers& workers);

// Adds the design's kernels to an explanation.
void describe(const Design& design, const Target& target, const ExplainOptions& options,
              const Workers& workers, Explanation& explanation);

}  // namespace sinter::runtime
