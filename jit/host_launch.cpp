#include "jit/host_launch.hpp"

#include "ir/host_code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace sinter::runtime {
namespace {

using ir::Binding;

constexpr std::array<std::int64_t, 3> max_grid{ir::highest(DType::int32), 65535, 65535};
constexpr std::array<std::int64_t, 3> max_block{1024, 1024, 64};
constexpr std::int64_t max_threads = 1024;
constexpr std::int64_t max_shared_bytes = 1 << 20;

class Launcher {
 public:
  Launcher(const ir::PlacedCall& placed, std::size_t configuration) : placed_(placed), kernel_{*placed.call} {
    if (definition().configurations.empty()) return;
    for (const auto& [name, value] : definition().configurations[configuration])
      kernel_.bindings.push_back({.name = name,
                                  .kind = Binding::Kind::constant,
                                  .constant = ir::Scalar::of_int(DType::int64, value)});
  }

  KernelDesign run(bool is_gpu) && {
    bind_words();
    kernel_.first_size_word = words();
    is_gpu ? launch_on_gpu() : launch_on_cpu();
    for (Binding& binding : kernel_.bindings) {
      binding.operand = -1;
      binding.shape = Shape(is_gpu ? 0 : binding.shape.size(), 0);
    }
    design_.loops.words = words();
    design_.loops.threads = kernel_.block[0] * kernel_.block[1] * kernel_.block[2];
    design_.loops.host_kernel = std::make_shared<const ir::HostKernel>(std::move(kernel_));
    return std::move(design_);
  }

 private:
  const KernelDefinition& definition() const { return *kernel_.definition; }
  KernelArguments arguments() const { return detail::CustomAccess::arguments(kernel_); }
  int words() const {
    return static_cast<int>(design_.buffers.size() + design_.scalars.size() + design_.numbers.size());
  }

  // Addresses come first, then the plan's scalars, and then numbers that are known already.
  void bind_words() {
    const auto for_each_unbound = [&](auto bind) {
      for (std::size_t k = 0; k < placed_.places.size(); ++k) {
        Binding& binding = kernel_.bindings[k];
        const int word = words();
        if (binding.word < 0 && (binding.is_tensor() || binding.kind == Binding::Kind::scalar))
          bind(k, binding);
        if (words() > word) binding.word = word;
      }
    };
    for_each_unbound([&](std::size_t k, Binding& binding) {
      const ir::PlacedCall::Place& place = placed_.places[k];
      if (place.buffer < 0) return;
      design_.buffers.push_back(place.buffer);
      design_.offsets.push_back(place.offset * ir::bytes_of(place.value.dtype));
      binding.is_in_memory = !binding.is_tensor();
    });
    for_each_unbound([&](std::size_t k, Binding&) {
      if (placed_.places[k].slot >= 0) design_.scalars.push_back(placed_.places[k].slot);
    });
    for_each_unbound([&](std::size_t k, Binding& binding) {
      const bool follows_sizes = binding.kind == Binding::Kind::scalar && binding.operand < 0;
      design_.numbers.push_back((follows_sizes ? value_of(k) : placed_.places[k].value).bits);
    });
    for (std::size_t k = 0; k < placed_.places.size(); ++k)
      if (kernel_.bindings[k].kind == Binding::Kind::scalar)
        kernel_.bindings[k].given = placed_.places[k].value.dtype;
  }

  ir::Scalar value_of(std::size_t parameter) const { return placed_.call->scalar_of(parameter, arguments()); }

  void launch_on_cpu() {
    if (!definition().cpu) throw DeviceError(definition().name + ": the kernel has no function for the CPU");
    design_.blocks = definition().cpu_tasks ? definition().cpu_tasks(arguments()) : 1;
    if (design_.blocks < 0 || design_.blocks > max_grid[0])
      throw ValueError(fmt::format("{}: there may be from 0 to {} tasks, but cpu_tasks gives {}",
                                   definition().name, max_grid[0], design_.blocks));
    design_.numbers.push_back(design_.blocks);
    for (const Binding& binding : kernel_.bindings)
      design_.numbers.insert(design_.numbers.end(), binding.shape.begin(), binding.shape.end());
  }

  void launch_on_gpu() {
    if (definition().cuda.empty()) throw DeviceError(definition().name + ": the kernel has no CUDA source");
    const CudaLaunch launch = definition().launch(arguments());
    const auto grid = checked("grid", launch.grid, 0, max_grid),
               block = checked("block", launch.block, 1, max_block);
    if (product(block) > max_threads)
      throw ValueError(fmt::format("{}: a block may have {} threads, but its extents are {}",
                                   definition().name, max_threads, to_string(launch.block)));
    if (launch.shared_bytes < 0 || launch.shared_bytes > max_shared_bytes)
      throw ValueError(fmt::format("{}: no GPU has {} bytes of shared memory for a block", definition().name,
                                   std::int64_t{launch.shared_bytes}));
    std::ranges::copy(block, kernel_.block.begin());
    design_.blocks = grid[1] == 0 || grid[2] == 0 ? 0 : grid[0];
    for (const std::int64_t size : {grid[1], grid[2], std::int64_t{launch.shared_bytes}})
      design_.numbers.push_back(size);
  }

  std::array<std::int64_t, 3> checked(std::string_view what, const Dims& extents, std::int64_t least,
                                      const std::array<std::int64_t, 3>& most) const {
    const auto fits = [&](std::int64_t extent, std::int64_t limit) {
      return least <= extent && extent <= limit;
    };
    if (extents.empty() || extents.size() > 3 ||
        !std::equal(extents.begin(), extents.end(), most.begin(), fits))
      throw ValueError(fmt::format("{}: a {} has one to three extents, from {} up to {}, but this one is {}",
                                   definition().name, what, least, most, to_string(extents)));
    std::array<std::int64_t, 3> all{1, 1, 1};
    std::ranges::copy(extents, all.begin());
    return all;
  }

  const ir::PlacedCall& placed_;
  ir::HostKernel kernel_;
  KernelDesign design_{};
};

}  // namespace

std::vector<std::string> configurations_of(const ir::HostCall& call) {
  std::vector<std::string> texts;
  for (const auto& configuration : call.definition->configurations) {
    std::string& text = texts.emplace_back("custom");
    for (const auto& [name, value] : configuration) text += fmt::format(" {}={}", name, value);
  }
  if (texts.empty()) texts.emplace_back("custom");
  return texts;
}

KernelDesign design_launch(const ir::PlacedCall& placed, std::size_t configuration, const Target& target,
                           KernelReport report) {
  KernelDesign design = Launcher(placed, configuration).run(target.machine().is_gpu);
  design.report = std::move(report);
  design.report.schedule = configurations_of(*placed.call)[configuration];
  return design;
}

}  // namespace sinter::runtime
