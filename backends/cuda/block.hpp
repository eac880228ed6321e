// A piece of memory and the streams that use it. It orders one stream's use after another's, and is released
// only after them all. While one stream alone uses it, neither takes an event.
#pragma once

#include "backends/cuda/gpu.hpp"
#include "jit/backend.hpp"

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

namespace sinter::cuda {

class Block {
 public:
  // It is called with the stream that the memory came from, or else with another once all work is over.
  using Release = std::function<void(CUstream)>;

  // Where memory was allocated in stream order.
  struct Origin {
    std::shared_ptr<Stream> stream = {};
    std::optional<Recording> recording = {};
  };

  // The last copy of the result releases the memory.
  static runtime::Allocation make(Gpu& gpu, void* address, Origin origin, Release release);
  static Block& of(const runtime::Owner& memory);

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  // Makes the stream wait for the last write and, if it is to write, for the reads since.
  void use_on(const std::shared_ptr<Stream>& stream, runtime::Use use);
  bool is_only_used_on(const Stream& stream) const { return sole_user_ == &stream; }
  bool comes_from(const Stream& stream, const Recording& recording) const;

 private:
  struct Deleter;

  Block(Gpu& gpu, Origin origin, Release release);
  void read_on(const std::shared_ptr<Stream>& stream);
  void write_on(const std::shared_ptr<Stream>& stream);
  std::shared_ptr<Fence> fence_of(Stream& user) const;

  Gpu& gpu_;
  const Origin origin_;
  Release release_;

  std::atomic<const Stream*> sole_user_;  // the writer, until another reads; it needs no lock
  std::mutex mutex_;
  std::shared_ptr<Stream> writer_;
  std::shared_ptr<Fence> written_;  // made for the first other reader, and shared by the rest
  Streams users_;                   // since the last write, which all earlier use comes before
};

}  // namespace sinter::cuda
