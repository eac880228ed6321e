// What the host's CUDA graph needs of one queue: kernels, memory and the fault word. The graph owns it, and
// so do its clones and executable graphs, until the last of their launches has finished.
#pragma once

#include "backends/cuda/reaper.hpp"
#include "jit/backend.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <set>

namespace sinter::cuda {

class Capture {
 public:
  // It needs a Scope.
  static std::shared_ptr<Capture> attach(CUgraph graph, Reaper& reaper);

  explicit Capture(Reaper& reaper) : reaper_(reaper) {}

  void keep(const runtime::Owner& thing);

  // Memory that this queue allocates during the capture serves it again once nothing else holds it, so that
  // a graph needs about as much as the same calls would outside one.
  void keep_for_reuse(const runtime::Allocation& memory, std::int64_t bytes);
  runtime::Allocation reuse(std::int64_t bytes);

 private:
  Reaper& reaper_;
  std::shared_ptr<Capture> graphs_reference_;

  std::mutex mutex_;
  std::set<runtime::Owner, std::owner_less<>> kept_;
  std::multimap<std::int64_t, std::weak_ptr<void>> reusable_;  // of those, by size
};

}  // namespace sinter::cuda
