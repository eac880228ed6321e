// Each allocation of some work fails in turn. The work must throw or be right, be right afterwards, and leak
// nothing.
//   failures (heap | allocator) [STEP]    with a step, only every so many allocations fail
#include "test/guest/process.hpp"
#include "test/support/exported_layer.hpp"
#include "test/support/folder.hpp"
#include "test/support/host_allocator.hpp"

#include <cstdio>
#include <new>

namespace {

namespace sn = sinter;
using guest::require;
using sn::Tensor;

class Countdown {
 public:
  // With a persistent failure, all later allocations fail too.
  void arm(std::int64_t successes, bool is_persistent) {
    left_ = successes;
    is_persistent_ = is_persistent;
    has_failed_ = false;
  }
  // Gives whether any failed.
  bool disarm() {
    left_ = -1;
    return has_failed_;
  }
  bool fails() {
    if (left_ < 0) return false;
    if (left_ > 0) {
      --left_;
      return false;
    }
    if (!is_persistent_) left_ = -1;
    return has_failed_ = true;
  }

 private:
  std::int64_t left_ = -1;
  bool is_persistent_ = false, has_failed_ = false;
};

int step = 1;
constinit thread_local Countdown heap;
constinit std::atomic<std::int64_t> live_blocks = 0;

struct FailingAllocator : test::CountingAllocator {
  bool serves(sn::Device device) const override { return device == sn::Device::cpu(); }
  void* obtain(std::int64_t bytes, sn::Device device, CUstream_st* stream) override {
    return countdown.fails() ? nullptr : CountingAllocator::obtain(bytes, device, stream);
  }

  Countdown countdown;
};

using Floats = std::vector<float>;

// Each gives its results, and starts from nothing.
struct Work {
  const char* name;
  std::function<Floats()> run;
};

Tensor table() { return sn::tensor(Floats{1, 2, 3, 4, 5, 6}, {2, 3}); }

std::vector<Work> all_work(const sn::testing::TemporaryFolder& folder) {
  const auto lazily = [] {
    const Tensor x = table();
    return (softmax(take(x, sn::tensor({1, 0, 1}), 0)) + sum(cumsum(x, 1), 0)).to_vector<float>();
  };
  const auto writing = [] {
    const Tensor x = table(), before = x * 2;
    assign(slice(x, 1, 1), slice(x, 1, 0, -1) + 1);
    return (x + index_add(before, sn::tensor({0, 0}), x)).to_vector<float>();
  };
  const auto traced = [] {
    const sn::CustomKernel polynomial(test::polynomial());
    const auto step = sn::jit([&](const Tensor& x, const Tensor& a) {
      assign(x, x + 1);
      return polynomial(matmul(x, transpose(x)), std::nullopt, a, 2)[0];
    });
    const Tensor x = table();
    step(x, 1.0);
    return step(x, 0.5).to_vector<float>();
  };
  const auto tuned = [] {
    sn::Options options = sn::Context::current().options();
    options.autotune = true;
    const sn::ContextScope scope{sn::Context(options)};
    return (-sn::tensor(Floats{1, 2})).to_vector<float>();
  };
  std::vector<Work> all{{"lazy", lazily}, {"writes", writing}, {"jit", traced}, {"tuned", tuned}};
  if (!sn::is_available(sn::CpuIsa::portable)) return all;

  const std::string path = folder / "layer";
  test::export_layer(path, sn::CustomKernel(test::polynomial()), "portable", 1, 3);
  all.push_back({"loaded", [path] {
                   const sn::ExportedFunction function(path,
                                                       {.kernels = {sn::CustomKernel(test::polynomial())}});
                   return function(test::quarters({2, test::layer_inputs}, 7), 0.5)[1].to_vector<float>();
                 }});
  return all;
}

void fail_in_turn(const Work& work, Countdown& countdown, const std::function<std::int64_t()>& in_use) {
  const Floats wanted = work.run();
  std::int64_t successes = 0, most_in_use = 0;
  const auto insist = [&](bool holds, const char* fault) {
    if (!holds)
      require(false,
              std::string(work.name) + ": a failure of allocation " + std::to_string(successes) + fault);
  };
  const auto attempt = [&](bool is_persistent) {
    bool is_right = true;
    countdown.arm(successes, is_persistent);
    try {
      is_right = work.run() == wanted;
    } catch (const std::bad_alloc&) {   // NOLINT(bugprone-empty-catch)
    } catch (const sn::MemoryError&) {  // NOLINT(bugprone-empty-catch)
    }
    const bool has_failed = countdown.disarm();
    insist(is_right, " gave other values");
    insist(work.run() == wanted, " spoilt the next run");
    sn::clear_caches();
    return has_failed;
  };

  for (bool has_failed = true; has_failed; successes += step) {
    for (const bool is_persistent : {false, true}) {
      // A list of spare blocks may grow once or twice, but a leak grows every time.
      for (int times = 0; has_failed = attempt(is_persistent), in_use() > most_in_use; ++times) {
        insist(times < 3, " leaked");
        most_in_use = in_use();
      }
    }
  }
  require(successes > step, "nothing was allocated");
  std::printf("%s: %ld allocations\n", work.name, successes - step);
}

// LLVM cannot unwind, so the interpreter stands in for it.
void fail_heap() {
  const sn::testing::TemporaryFolder folder;
  const std::vector<Work> all = all_work(folder);
  const sn::ContextScope scope{sn::Context({.cpu_isa = sn::CpuIsa::interpreter, .threads = 1})};
  for (const Work& work : all) fail_in_turn(work, heap, [] { return live_blocks.load(); });
}

void fail_allocator() {
  const sn::testing::TemporaryFolder folder;
  const std::vector<Work> all = all_work(folder);
  const auto allocator = std::make_shared<FailingAllocator>();
  const sn::ContextScope scope{sn::Context({.threads = 1, .allocator = allocator})};
  for (const Work& work : all)
    fail_in_turn(work, allocator->countdown, [&] { return allocator->bytes_lent.load(); });
}

}  // namespace

// The array forms call these.
void* operator new(std::size_t bytes) {
  void* const memory = heap.fails() ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  ++live_blocks;
  return memory;
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept {
  live_blocks -= memory != nullptr ? 1 : 0;
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

int main(int argc, char** argv) {
  if (argc > 2) step = std::stoi(argv[2]);
  guest::run_case(argc, argv, {{"heap", fail_heap}, {"allocator", fail_allocator}});
}
