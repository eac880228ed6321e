#include "backends/cuda/stream.hpp"

#include <sinter/error.hpp>

#include <mutex>

namespace sinter::cuda {
namespace {

template <class Query, class Handle>
bool is_done(const Query& query, Handle handle) {
  const CUresult result = query.unchecked(handle);
  if (result != CUDA_ERROR_NOT_READY) query.check(result);
  return result == CUDA_SUCCESS;
}

}  // namespace

Fence::Fence(const PrimaryContext& context, CUstream stream) : Fence(context, false) {
  driver().cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING);
  driver().cuEventRecord(event_, stream);
}

Fence::~Fence() {
  if (event_ != nullptr) context_.if_alive([&] { driver().cuEventDestroy(event_); });
}

bool Fence::has_passed() {
  if (!passed_ && event_ != nullptr && is_done(driver().cuEventQuery, event_)) passed_ = true;
  return passed_;
}

void Fence::wait() {
  if (passed_) return;
  event_ != nullptr ? driver().cuEventSynchronize(event_) : driver().cuCtxSynchronize();
  passed_ = true;
}

void Fence::hold_back(CUstream stream) {
  if (has_passed()) return;
  event_ != nullptr ? driver().cuStreamWaitEvent(stream, event_, 0) : wait();
}

std::optional<Recording> Stream::begin_work() {
  const std::optional<Recording> now = recording();
  // The driver would refuse too, but only after spoiling the other stream's capture.
  if (now && handle_ == CU_STREAM_LEGACY)
    throw DeviceError(
        "cuda: the context's stream is the legacy default one, which cannot be used while a blocking stream "
        "is "
        "being captured");
  if (now && now->graph == nullptr)
    throw DeviceError("cuda: the capture of the context's stream has been invalidated, and must be ended");
  if (!now && !has_had_work_.load(std::memory_order_relaxed)) has_had_work_ = true;
  return now;
}

std::shared_ptr<Fence> Stream::fence() {
  const std::shared_lock lock(mutex_);
  return last_fence_ ? last_fence_ : mark();
}

void Stream::close() {
  recycler_.clear();
  const std::scoped_lock lock(mutex_);
  // Closed even if the driver fails.
  last_fence_ = std::make_shared<Fence>(context_, false);
  if (std::shared_ptr<Fence> last = mark()) last_fence_ = std::move(last);
}

bool Stream::has_ended() const {
  const std::shared_lock lock(mutex_);
  return last_fence_ && last_fence_->was_seen_to_pass();
}

std::optional<Recording> Stream::recording() const {
  auto status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = driver().cuStreamIsCapturing.unchecked(handle_, &status);
  // This is the legacy stream, and one that it waits for is being captured.
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return Recording{};
  driver().cuStreamIsCapturing.check(result);
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return std::nullopt;
  Recording now;
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
    driver().cuStreamGetCaptureInfo(handle_, &status, &now.id, &now.graph, nullptr, nullptr);
  return now;
}

std::shared_ptr<Fence> Stream::mark() const {
  if (has_had_work_ && recording()) return nullptr;
  if (!has_had_work_ || is_done(driver().cuStreamQuery, handle_))
    return std::make_shared<Fence>(context_, true);
  return std::make_shared<Fence>(context_, handle_);
}

}  // namespace sinter::cuda
