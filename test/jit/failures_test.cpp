// Each compile of a plan fails in turn.
#include "jit/disk_cache.hpp"
#include "jit/kernel_cache.hpp"
#include "test/ir/cases.hpp"
#include "test/support/catch.hpp"
#include "test/support/folder.hpp"

#include <atomic>

namespace sinter::runtime {
namespace {

// The real target, but for one of its compiles and loads.
class Faulty final : public Target {
 public:
  explicit Faulty(const Target& real) : real_(real) {}

  const std::string& name() const override { return real_.name(); }
  const ir::Machine& machine() const override { return real_.machine(); }
  ir::Limits limits() const override { return real_.limits(); }
  ir::Schedule schedule(const ir::Kernel& kernel, int threads) const override {
    return real_.schedule(kernel, threads);
  }
  std::vector<ir::Schedule> candidates(const ir::Kernel& kernel, const ir::Schedule& around) const override {
    std::vector<ir::Schedule> all = real_.candidates(kernel, around);
    all.resize(std::min<std::size_t>(all.size(), 1));
    return all;
  }
  std::shared_ptr<const Executable> compile(const ir::Loops& loops) const override {
    return counted(step().compile(loops));
  }
  std::string source(const ir::Loops& /*loops*/) const override { return {}; }
  std::string assembly(const ir::Loops& /*loops*/) const override { return {}; }
  std::string image(const ir::Loops& loops) const override { return step().image(loops); }
  std::shared_ptr<const Executable> load(std::string_view image) const override {
    return counted(step().load(image));
  }

  mutable std::atomic<int> steps_left = -1;
  mutable std::atomic<int> live_kernels = 0;

 private:
  const Target& step() const {
    if (steps_left-- == 0) throw CompileError("planted");
    return real_;
  }

  std::shared_ptr<const Executable> counted(const std::shared_ptr<const Executable>& kernel) const {
    ++live_kernels;
    return {kernel.get(), [this, kernel](const Executable*) { --live_kernels; }};
  }

  const Target& real_;
};

TEST_CASE("After any failed compile the next plan is right, and no kernel is left behind", "[failures]") {
  const bool tunes = GENERATE(false, true), stores = GENERATE(false, true);
  const bool has_llvm = cpu::backend().is_available(0, {.cpu_isa = CpuIsa::portable});
  const auto queue = cpu::backend().open(0, {.cpu_isa = has_llvm ? CpuIsa::portable : CpuIsa::interpreter});
  if (stores && !queue->target().has_images()) return;
  const Faulty target(queue->target());
  const Workers workers({});
  // It has a kernel for the rows and one for the columns.
  ir::Graph graph = ir::Case(8, 12, 2).graph();
  graph.outputs.push_back(graph.add(
      {.kind = ir::NodeKind::reduce, .number = 1, .extents = {3, 32}, .operands = {{0, 0, {1, 3}}}}));
  const std::vector<float> ones(96, 1);

  int failures = 0;
  for (bool has_failed = true; has_failed; failures += has_failed ? 1 : 0) {
    CAPTURE(tunes, stores, failures);
    const testing::TemporaryFolder folder;
    const Settings settings{.autotune = tunes, .disk = stores ? DiskCache::at(folder.path()) : nullptr};
    const auto first_and_last = [&] {
      Words words{word_of(ones.data())};
      const auto outputs = Plan(graph, 1, target, settings, workers).run(*queue, words, workers, {});
      return std::pair(*static_cast<float*>(outputs.front().get()),
                       *static_cast<float*>(outputs.back().get()));
    };
    const std::pair wanted(12.0F, 32.0F);
    target.steps_left = failures;
    try {
      const std::pair got = first_and_last();  // the tuner skips a candidate that fails
      CHECK(got == wanted);
    } catch (const CompileError& error) {
      CHECK(error.what() == std::string("planted"));
    }
    has_failed = target.steps_left.exchange(-1) < 0;
    CHECK(first_and_last() == wanted);
    kernel_cache().clear();
    CHECK(target.live_kernels == 0);
  }
  CHECK(failures >= 2);
}

}  // namespace
}  // namespace sinter::runtime
