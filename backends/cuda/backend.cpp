// The CUDA back end: a target for each architecture, and the GPUs that have been started.
#include "backends/cuda/backend.hpp"

#include "backends/cuda/candidates.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/executable.hpp"
#include "backends/cuda/gpu.hpp"
#include "backends/cuda/heuristics.hpp"
#include "backends/cuda/limits.hpp"
#include "backends/cuda/printer.hpp"
#include "backends/cuda/queue.hpp"
#include "backends/cuda/tensor_cores.hpp"
#include "backends/cuda/tile_launch.hpp"
#include "ir/host_code.hpp"
#include "jit/log.hpp"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace sinter::cuda {
namespace {

std::string name_of(int architecture) { return fmt::format("sm_{}", architecture); }

std::optional<int> architecture_named(const std::string& name) {
  constexpr std::string_view prefix = "sm_";
  if (!name.starts_with(prefix)) return std::nullopt;
  int architecture = 0;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), architecture);
  if (architecture < 10 || architecture > 999 || name != name_of(architecture)) return std::nullopt;
  return architecture;
}

Authorship authorship_of(const ir::Loops& loops) {
  if (loops.host_kernel) return {Authorship::Host::all, loops.host_kernel->definition->cuda_options};
  return {loops.functions.empty() ? Authorship::Host::none : Authorship::Host::functions};
}

bool has_code(const ir::Loops& loops) { return !loops.product || !loops.product->is_by_library(); }

class Target final : public runtime::Target {
 public:
  explicit Target(int architecture) : architecture_(architecture), name_(name_of(architecture)) {}

  const std::string& name() const override { return name_; }
  const ir::Machine& machine() const override { return machine_; }
  ir::Limits limits() const override { return cuda::limits(architecture_); }
  ir::Schedule schedule(const ir::Kernel& kernel, int /*threads*/) const override {
    return choose_schedule(kernel, architecture_);
  }
  std::vector<ir::Schedule> candidates(const ir::Kernel& kernel, const ir::Schedule& around) const override {
    return cuda::candidates(kernel, around, architecture_);
  }

  std::shared_ptr<const runtime::Executable> compile(const ir::Loops& loops) const override {
    return std::make_shared<Executable>(compiled(loops));
  }
  std::string source(const ir::Loops& loops) const override { return has_code(loops) ? print(loops) : ""; }
  std::string assembly(const ir::Loops& loops) const override {
    return has_code(loops) ? compile_to_ptx(source(loops), architecture_, authorship_of(loops)) : "";
  }

  bool has_images() const override { return true; }
  std::string image(const ir::Loops& loops) const override { return encode(compiled(loops)); }
  std::shared_ptr<const runtime::Executable> load(std::string_view image) const override {
    return std::make_shared<Executable>(decode(image, architecture_));
  }
  std::string toolchain() const override { return compiler_build(); }

 private:
  Image compiled(const ir::Loops& loops) const {
    const ir::HostKernel* const custom = loops.host_kernel.get();
    ensure(std::cmp_less(loops.words, max_parameters), "a GPU kernel has too many arguments");
    return {
        .architecture = architecture_,
        .generation = compiler_generation(),
        .words = custom != nullptr ? custom->first_size_word : loops.words,
        .block = custom != nullptr ? custom->block : std::array{launched_threads(loops), 1, 1},
        .cluster = loops.cluster,
        .is_custom = custom != nullptr,
        .product = loops.product,
        .shared_bytes = loops.product && has_code(loops) ? dynamic_shared_bytes(*loops.product) : 0,
        .cubin = has_code(loops) ? compile_to_cubin(source(loops), architecture_, authorship_of(loops)) : ""};
  }

  int architecture_;
  ir::Machine machine_ = cuda::machine(architecture_);
  std::string name_;
};

class Backend final : public runtime::Backend {
 public:
  std::unique_ptr<runtime::Queue> open(int ordinal, const Options& options) override {
    Gpu& gpu = start(ordinal);
    return make_queue(gpu, target_for(gpu.info().architecture), options);
  }

  bool is_available(int ordinal, const Options& /*options*/) noexcept override {
    try {
      require_compiler_support(find_gpu(ordinal).architecture);
      require_driver_support(compiler_generation());
      return true;
    } catch (const std::exception& error) {
      runtime::log(LogLevel::info, "{}", error.what());
      return false;
    }
  }

  const runtime::Target* find_target(const std::string& name) override {
    const std::optional<int> architecture = architecture_named(name);
    return architecture ? &target_for(*architecture) : nullptr;
  }

  void limit_pools(std::optional<std::int64_t> bytes) override {
    const std::scoped_lock lock(mutex_);
    pool_limit_ = bytes;
    for (auto& [ordinal, gpu] : gpus_) gpu.limit_pool(bytes);
  }

  void empty_pools() override {
    for (Gpu* gpu : started_gpus()) gpu->release_unused();
  }

 private:
  Gpu& start(int ordinal) {
    const std::scoped_lock lock(mutex_);
    if (const auto started = gpus_.find(ordinal); started != gpus_.end()) return started->second;
    return gpus_.try_emplace(ordinal, find_gpu(ordinal), pool_limit_).first->second;
  }

  std::vector<Gpu*> started_gpus() {
    const std::scoped_lock lock(mutex_);
    std::vector<Gpu*> started;
    started.reserve(gpus_.size());
    for (auto& [ordinal, gpu] : gpus_) started.push_back(&gpu);
    return started;
  }

  const Target& target_for(int architecture) {
    const std::scoped_lock lock(mutex_);
    return targets_.try_emplace(architecture, architecture).first->second;
  }

  std::mutex mutex_;
  std::map<int, Target> targets_;
  std::map<int, Gpu> gpus_;
  std::optional<std::int64_t> pool_limit_;
};

}  // namespace

runtime::Backend& backend() {
  static auto* const instance = new Backend;
  return *instance;
}

}  // namespace sinter::cuda
