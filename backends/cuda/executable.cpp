#include "backends/cuda/executable.hpp"

#include "backends/cuda/printer.hpp"

#include <array>
#include <limits>
#include <utility>

namespace sinter::cuda {
namespace {

// Every GPU and driver takes 4 KiB of parameters.
constexpr std::size_t max_parameters = 4096 / sizeof(std::uint64_t);
constexpr int max_portable_cluster = 8;

}  // namespace

Executable::Executable(const ir::Loops& loops, std::string image)
    : image_(std::move(image)), words_(loops.words), threads_(loops.threads), cluster_(loops.cluster) {
  ensure(words_ < max_parameters, "a GPU kernel has too many arguments");
}

Executable::~Executable() {
  for (const Loaded& loaded : loaded_) {
    loaded.gpu->retire([module = loaded.module] { driver().cuModuleUnload(module); });
  }
}

void Executable::launch(Gpu& gpu, CUstream stream, std::span<const std::uint64_t> words, std::int64_t blocks,
                        runtime::Fault* fault) const {
  ensure(words.size() >= words_, "a launch lacks arguments");
  ensure(blocks >= 0 && blocks <= std::numeric_limits<std::int32_t>::max(), "a launch has too many blocks");
  if (blocks == 0) return;

  // The driver reads as many as the kernel takes, so one that cannot fault leaves the last alone.
  std::array<void*, max_parameters> parameters;
  for (std::size_t i = 0; i < words_; ++i) parameters[i] = const_cast<std::uint64_t*>(&words[i]);
  parameters[words_] = static_cast<void*>(&fault);

  const Gpu::Scope scope(gpu);
  driver().cuLaunchKernel(function_on(gpu), static_cast<unsigned>(blocks), 1, 1, threads_, 1, 1, 0, stream,
                          parameters.data(), nullptr);
}

CUfunction Executable::function_on(Gpu& gpu) const {
  const std::scoped_lock lock(mutex_);
  for (const Loaded& loaded : loaded_) {
    if (loaded.gpu == &gpu) return loaded.function;
  }
  return loaded_.emplace_back(load(gpu)).function;
}

Executable::Loaded Executable::load(Gpu& gpu) const {
  require_driver_support();
  gpu.collect_retired();  // so that retired modules cannot pile up
  Loaded loaded{&gpu, nullptr, nullptr};
  driver().cuModuleLoadData(&loaded.module, image_.data());
  try {
    driver().cuModuleGetFunction(&loaded.function, loaded.module, kernel_name);
    if (cluster_ > max_portable_cluster) {
      driver().cuFuncSetAttribute(loaded.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    }
  } catch (...) {
    driver().cuModuleUnload.unchecked(loaded.module);
    throw;
  }
  return loaded;
}

}  // namespace sinter::cuda
