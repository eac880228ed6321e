#include "backends/cuda/capture.hpp"

namespace sinter::cuda {

std::shared_ptr<Capture> Capture::attach(CUgraph graph, Reaper& reaper) {
  // The driver calls this on a thread of its own, where no driver call is allowed.
  const auto let_go = [](void* pointer) {
    auto& capture = *static_cast<Capture*>(pointer);
    Reaper& reaper = capture.reaper_;
    reaper.defer({}, [last = std::move(capture.graphs_reference_)] {});
  };
  auto capture = std::make_shared<Capture>(reaper);
  CUuserObject object = nullptr;
  driver().cuUserObjectCreate(&object, capture.get(), let_go, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  capture->graphs_reference_ = capture;
  const CUresult result = driver().cuGraphRetainUserObject.unchecked(graph, object, 1, 0);
  driver().cuUserObjectRelease(object, 1);
  driver().cuGraphRetainUserObject.check(result);
  return capture;
}

void Capture::keep(const runtime::Owner& thing) {
  const std::scoped_lock lock(mutex_);
  kept_.insert(thing);
}

void Capture::keep_for_reuse(const runtime::Allocation& memory, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  kept_.insert(memory);
  reusable_.emplace(bytes, memory);
}

runtime::Allocation Capture::reuse(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (auto entry = reusable_.lower_bound(bytes); entry != reusable_.end() && entry->first / 2 <= bytes;
       ++entry)
    if (entry->second.use_count() == 1) return entry->second.lock();
  return nullptr;
}

}  // namespace sinter::cuda
