#include "backends/cpu/host_program.hpp"

#include "backends/cpu/program.hpp"

namespace sinter::cpu {
namespace {

class HostProgram final : public Program {
 public:
  explicit HostProgram(ir::HostKernel kernel)
      : kernel_(std::move(kernel)), definition_(std::exchange(kernel_.definition, nullptr)) {}

  runtime::Fault run(std::span<const std::uint64_t> words, std::int64_t begin,
                     std::int64_t end) const override {
    ir::HostKernel sized = kernel_;
    sized.definition = definition_.lock();
    ensure(sized.definition != nullptr, "a custom kernel was launched after its definition had gone");
    auto next = words.begin() + sized.first_size_word + 1;
    for (ir::Binding& binding : sized.bindings)
      for (std::int64_t& extent : binding.shape) extent = static_cast<std::int64_t>(*next++);
    for (std::int64_t task = begin; task < end; ++task)
      sized.definition->cpu(detail::CustomAccess::task(sized, words.data(), task));
    return {};
  }

 private:
  ir::HostKernel kernel_;
  std::weak_ptr<const KernelDefinition> definition_;
};

}  // namespace

std::shared_ptr<const runtime::Executable> host_program(ir::HostKernel kernel) {
  return std::make_shared<HostProgram>(std::move(kernel));
}

}  // namespace sinter::cpu
