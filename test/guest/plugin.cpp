// A plugin that uses sinter, for a host that knows nothing of it.
#include "test/guest/process.hpp"
#include "test/guest/work.hpp"

#include <sinter/background.hpp>
#include <sinter/sinter.hpp>

#include <memory>

namespace {

using sinter::Tensor;

// These are made when the plugin is loaded and destroyed when it is unloaded, along with their code.
const auto values = std::make_shared<std::array<float, 2>>(std::array{3.0f, 4.0f});
const Tensor weights = sinter::borrow(values->data(), {2}, {.owner = values});
const Tensor squares = weights * weights;
const auto total = sinter::jit([](const Tensor& gain) { return sum(weights * weights) * gain; });

}  // namespace

// Returns how many kernels the process has compiled.
extern "C" [[gnu::visibility("default")]] std::int64_t plugin_run() {
  guest::compute();
  guest::compute(2);
  guest::require(total(2).item<float>() == 50, "the plugin's function is right");
  guest::require(sum(squares).item<float>() == 25, "the plugin's expression is right");
  try {
    (void)(weights + sinter::ones({3}));
  } catch (const sinter::ShapeError&) {
    return sinter::stats().compiles;
  }
  guest::require(false, "the plugin catches sinter's errors");
  return 0;
}

// The function, its captures and the context's executor are all unloaded with the work still pending.
extern "C" [[gnu::visibility("default")]] void plugin_prepare() {
  struct Serial : sinter::Executor {
    int concurrency() const override { return 2; }
    void parallel_for(std::int64_t count,
                      const std::function<void(std::int64_t, std::int64_t)>& work) override {
      work(0, count);
    }
  };
  const sinter::ContextScope scope(sinter::Context({.executor = std::make_shared<Serial>()}));
  sinter::clear_caches();
  total.prepare(sinter::placeholder({2})).get();
  for (int size = 3; size < 50; ++size) total.prepare(sinter::placeholder({size}));
}

extern "C" [[gnu::visibility("default")]] void plugin_finish_preparing() { sinter::finish_preparing(); }

// Emptying the caches would call into an earlier copy of the plugin, if they had kept anything of it.
extern "C" [[gnu::visibility("default")]] void plugin_start_afresh() {
  guest::compile_and_compute();
  guest::compute(2);
}
