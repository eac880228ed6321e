// Lends sinter what PyTorch already has, so that the two do not compete for cores or for GPU memory.
#include "python/binding/binding.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace sinter::python {
namespace {

// PyTorch's own workers, which would otherwise spin beside sinter's after each of its operators.
class OpenMpExecutor final : public Executor {
 public:
  explicit OpenMpExecutor(int threads) : threads_(threads) {}

  int concurrency() const override { return threads_; }

  void parallel_for(std::int64_t count,
                    const std::function<void(std::int64_t, std::int64_t)>& work) override {
    constexpr std::int64_t pieces_for_a_thread = 4;
    const std::int64_t pieces = std::min(count, threads_ * pieces_for_a_thread);
#pragma omp parallel for num_threads(threads_) schedule(dynamic)
    for (std::int64_t piece = 0; piece < pieces; ++piece)
      work(count * piece / pieces, count * (piece + 1) / pieces);
  }

 private:
  int threads_;
};

// Only temporaries come from here, and they are returned before the call ends.
class CachingAllocator final : public Allocator {
 public:
  bool serves(Device device) const override { return device.type() == DeviceType::cuda; }

  void* allocate(std::int64_t bytes, Device device, CUstream_st* stream) override {
    // PyTorch knows the legacy stream as 0, and the driver as 1.
    const auto handle = std::bit_cast<std::uintptr_t>(stream);
    const nb::gil_scoped_acquire gil;
    const nb::object address =
        cuda().attr("caching_allocator_alloc")(bytes, device.ordinal(), handle == 1 ? 0 : handle);
    return std::bit_cast<void*>(nb::cast<std::uintptr_t>(address));
  }

  void deallocate(void* memory, std::int64_t /*bytes*/, Device /*device*/,
                  CUstream_st* /*stream*/) noexcept override {
    const nb::gil_scoped_acquire gil;
    try {
      cuda().attr("caching_allocator_delete")(std::bit_cast<std::uintptr_t>(memory));
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("freeing a temporary of sinter's");
    }
  }

 private:
  static nb::module_ cuda() { return nb::module_::import_("torch.cuda"); }
};

}  // namespace

const Context& context_for(const ContextKey& key) {
  static auto* const contexts = new std::map<ContextKey, Context>;
  const auto known = contexts->find(key);
  if (known != contexts->end()) return known->second;
  const Options options{.stream = std::bit_cast<CUstream_st*>(key.stream),
                        .allocator = std::make_shared<CachingAllocator>(),
                        .executor = std::make_shared<OpenMpExecutor>(key.threads),
                        .autotune = key.autotune,
                        .allow_tf32 = key.allow_tf32};
  return contexts->try_emplace(key, options).first->second;
}

}  // namespace sinter::python
