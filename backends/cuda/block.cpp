#include "backends/cuda/block.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::cuda {

// Being the deleter is what lets a block be found from any copy of the pointer.
struct Block::Deleter {
  std::unique_ptr<Block> block;

  void operator()(void* /*address*/) { block.reset(); }
};

runtime::Allocation Block::make(Gpu& gpu, void* address, Origin origin, Release release) {
  return {address, Deleter{std::unique_ptr<Block>(new Block(gpu, std::move(origin), std::move(release)))}};
}

Block& Block::of(const runtime::Owner& memory) {
  const Deleter* deleter = std::get_deleter<Deleter>(memory);
  ensure(deleter != nullptr, "GPU memory has an owner that no queue has adopted");
  return *deleter->block;
}

Block::Block(Gpu& gpu, Origin origin, Release release)
    : gpu_(gpu),
      origin_(std::move(origin)),
      release_(std::move(release)),
      sole_user_(origin_.stream.get()),
      writer_(origin_.stream) {
  if (writer_) users_.push_back(writer_);
}

Block::~Block() {
  gpu_.context().if_alive([&] {
    Stream* const home = origin_.stream.get();
    if (home != nullptr && sole_user_ == home && home->try_to_queue(origin_.recording, std::cref(release_)))
      return;
    gpu_.reaper().release_after(std::move(users_),
                                [release = std::move(release_), idle = gpu_.own_stream()] { release(idle); });
  });
}

void Block::use_on(const std::shared_ptr<Stream>& stream, runtime::Use use) {
  if (sole_user_ == stream.get()) return;
  const std::scoped_lock lock(mutex_);
  use == runtime::Use::read ? read_on(stream) : write_on(stream);
}

void Block::read_on(const std::shared_ptr<Stream>& stream) {
  if (std::ranges::find(users_, stream) != users_.end()) return;
  if (writer_) {
    const PrimaryContext::Scope scope(gpu_.context());
    if (!written_) written_ = fence_of(*writer_);
    written_->hold_back(stream->handle());
  }
  // Weights may meet a new stream for each request.
  std::erase_if(users_, [](const std::shared_ptr<Stream>& user) { return user->has_ended(); });
  users_.push_back(stream);
  sole_user_ = nullptr;
}

void Block::write_on(const std::shared_ptr<Stream>& stream) {
  const PrimaryContext::Scope scope(gpu_.context());
  for (const std::shared_ptr<Stream>& user : users_)
    if (user != stream) fence_of(*user)->hold_back(stream->handle());
  users_ = {stream};
  writer_ = stream;
  written_ = nullptr;
  sole_user_ = stream.get();
}

bool Block::comes_from(const Stream& stream, const Recording& recording) const {
  return origin_.stream.get() == &stream && origin_.recording && origin_.recording->id == recording.id;
}

std::shared_ptr<Fence> Block::fence_of(Stream& user) const {
  if (std::shared_ptr<Fence> fence = user.fence()) return fence;
  throw DeviceError(
      fmt::format("cuda:{}: a tensor cannot pass to this context's stream while a capture holds up the one "
                  "that last used it",
                  gpu_.info().ordinal));
}

}  // namespace sinter::cuda
