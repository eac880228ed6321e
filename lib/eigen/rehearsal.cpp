#include "jit/plan_cache.hpp"

#include <sinter/detail/eigen/rehearsal.hpp>

#include <mutex>

namespace sinter::detail::eigen {
namespace {

runtime::PlanCache& openings() {
  static auto* const cache = new runtime::PlanCache;
  return *cache;
}

}  // namespace

struct Rehearsal::Opening {
  std::mutex mutex;
  std::shared_future<void> last_batch;
};

void Rehearsal::finish_statement() {
  if (unfinished_) std::exchange(unfinished_, {})();
}

Recording& Rehearsal::next_statement() {
  finish_statement();
  if (recording_.is_full()) end();
  return recording_;
}

bool Rehearsal::opens_ready_batch(Id value, const PlanTable& plans) {
  if (is_under_way()) return false;
  std::vector<std::int64_t> key = recording_.key_of(value);
  key.push_back(reinterpret_cast<std::intptr_t>(&plans));
  const std::shared_ptr<Opening> opening =
      *openings().find_or_make<std::shared_ptr<Opening>>(key, [] { return std::make_shared<Opening>(); });
  if (const std::scoped_lock lock(opening->mutex);
      !opening->last_batch.valid() || !is_over(opening->last_batch)) {
    opening_ = opening;
    return false;
  }
  recording_.forget();
  return true;
}

void Rehearsal::end() {
  const std::shared_ptr<Opening> opening = std::move(opening_);
  if (!opening) return;
  finish_statement();
  std::shared_future<void> batch = recording_.prepare();
  const std::scoped_lock lock(opening->mutex);
  opening->last_batch = std::move(batch);
}

}  // namespace sinter::detail::eigen
