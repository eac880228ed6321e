#include "backends/cuda/executable.hpp"

#include "backends/cuda/printer.hpp"
#include "backends/cuda/tile_launch.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>

namespace sinter::cuda {
namespace {

constexpr int max_portable_cluster = 8;

}  // namespace

void Executable::launch(Venue venue, std::span<const std::uint64_t> words, std::int64_t blocks) const {
  auto& [gpu, queue, stream, capture, fault] = venue;
  ensure(std::ssize(words) >= image_.words + (image_.is_custom ? 3 : 0), "a launch lacks arguments");
  ensure(blocks >= 0 && blocks <= std::numeric_limits<std::int32_t>::max(), "a launch has too many blocks");
  if (blocks == 0) return;
  if (image_.is_by_library())
    return library_.launch(image_.product.value(), gpu.info().ordinal, stream, queue, words);

  // The driver reads as many as the kernel takes, so one that cannot fault leaves the last alone.
  std::array<void*, max_parameters + 1> parameters;
  for (int i = 0; i < image_.words; ++i) parameters[i] = const_cast<std::uint64_t*>(&words[i]);
  int count = image_.words;
  std::optional<TileLaunch> tiles;
  if (image_.product) {
    tiles.emplace(image_, words, blocks, gpu.info().multiprocessors);
    parameters[count++] = &tiles->parameter;
    blocks = tiles->blocks;
  }
  parameters[count] = static_cast<void*>(&fault);

  // The blocks may take their places while the kernel before them ends. Their first instruction waits for it.
  CUlaunchAttribute early_start{};
  early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early_start.value.programmaticStreamSerializationAllowed = 1;
  const bool starts_early = capture == nullptr && gpu.info().architecture >= 90 && !image_.is_custom;
  CUlaunchConfig config{static_cast<unsigned>(blocks), 1, 1, 1, 1, 1, 0, stream, &early_start,
                        starts_early ? 1U : 0U};
  std::tie(config.blockDimX, config.blockDimY, config.blockDimZ) = std::tuple_cat(image_.block);
  if (tiles) config.sharedMemBytes = tiles->shared_bytes;
  if (image_.is_custom) {
    const std::span sizes = words.subspan(image_.words);
    std::tie(config.gridDimY, config.gridDimZ, config.sharedMemBytes) =
        std::tie(sizes[0], sizes[1], sizes[2]);
  }
  driver().cuLaunchKernelEx(&config, function_on(gpu, capture, static_cast<int>(config.sharedMemBytes)),
                            parameters.data(), nullptr);
}

CUfunction Executable::function_on(Gpu& gpu, Capture* capture, int shared_bytes) const {
  const std::scoped_lock lock(mutex_);
  auto loaded = std::ranges::find(loaded_, &gpu, &Loaded::gpu);
  if (loaded == loaded_.end()) {
    if (capture == nullptr) gpu.unload_retired();  // so that they cannot pile up
    loaded = loaded_.insert(loaded, load(gpu));
  }
  if (capture != nullptr) capture->keep(loaded->module);
  if (shared_bytes > loaded->shared_bytes) {
    driver().cuFuncSetAttribute(loaded->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                shared_bytes);
    loaded->shared_bytes = shared_bytes;
  }
  return loaded->function;
}

Executable::Loaded Executable::load(Gpu& gpu) const {
  require_driver_support(image_.generation);
  CUmodule module = nullptr;
  driver().cuModuleLoadData(&module, image_.cubin.data());
  Loaded loaded{&gpu, {module, [&gpu](CUmodule unused) { gpu.retire(unused); }}, nullptr};
  driver().cuModuleGetFunction(&loaded.function, module, kernel_name);
  if (image_.cluster > max_portable_cluster) {
    driver().cuFuncSetAttribute(loaded.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  }
  return loaded;
}

}  // namespace sinter::cuda
