// The CPU as a back end: one device, one pool, and a target for each instruction set.
#include "backends/cpu/backend.hpp"

#include "backends/cpu/compiler.hpp"
#include "backends/cpu/isa.hpp"
#include "backends/cpu/pool.hpp"
#include "backends/cpu/queue.hpp"
#include "backends/cpu/target.hpp"

#include <fmt/format.h>

#include <map>

namespace sinter::cpu {
namespace {

class Backend final : public runtime::Backend {
 public:
  Backend() {
    for (const Isa& isa : all_isas()) targets_[isa.id] = make_target(isa);
  }

  std::unique_ptr<runtime::Queue> open(int ordinal, const Options& options) override {
    if (ordinal != 0)
      throw DeviceError(fmt::format("there is one cpu device, but number {} was asked for", ordinal));
    return make_queue(*targets_.at(choose_isa(options.cpu_isa).id), pool_, options);
  }

  bool is_available(int ordinal, const Options& options) noexcept override {
    try {
      if (choose_isa(options.cpu_isa).id != CpuIsa::interpreter) compiler();
      return ordinal == 0;
    } catch (const std::exception&) {
      return false;
    }
  }

  const runtime::Target* find_target(const std::string& name) override {
    for (const auto& [isa, target] : targets_) {
      if (target->name() == name) return target.get();
    }
    return nullptr;
  }

  void limit_pools(std::optional<std::int64_t> bytes) override {
    pool_.set_limit(bytes.value_or(Pool::default_limit));
  }
  void empty_pools() override { pool_.empty(); }

 private:
  std::map<CpuIsa, std::unique_ptr<runtime::Target>> targets_;
  Pool pool_;
};

}  // namespace

runtime::Backend& backend() {
  static auto* const instance = new Backend;
  return *instance;
}

}  // namespace sinter::cpu
