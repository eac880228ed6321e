// Targets and the compiler, which need no GPU.
#include "backends/cuda/backend.hpp"

#include "backends/cuda/compiler.hpp"
#include "backends/cuda/image.hpp"
#include "jit/counters.hpp"
#include "jit/disk_cache.hpp"
#include "jit/kernel_cache.hpp"
#include "test/backends/cuda/trial.hpp"
#include "test/support/catch.hpp"
#include "test/support/folder.hpp"

#include <pthread.h>

#include <future>

namespace sinter::cuda::testing {
namespace {

using ir::Op;

// The text of the error that `action` throws.
template <class Expected, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "no error";
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

ir::Loops chain(int steps) {
  Trial trial(32);
  const Trial::Id x = trial.read(samples(DType::int32, 32));
  Trial::Id value = x;
  for (int step = 0; step < steps; ++step)
    value = trial.op(step % 2 == 0 ? Op::bit_xor : Op::mul, {value, x});
  trial.write("chain", value);
  return trial.loops;
}

TEST_CASE("cuda: targets are found by name", "[cuda]") {
  CHECK(target("sm_90").name() == "sm_90");
  CHECK(&target("sm_120") == backend().find_target("sm_120"));
  for (const char* name :
       {"", "avx2", "sm_", "sm_9", "sm_090", "sm_-90", "sm_90 ", "sm_90a", "sm_99999999999"}) {
    CAPTURE(name);
    CHECK(backend().find_target(name) == nullptr);
  }
}

TEST_CASE("cuda: source and assembly need no GPU", "[cuda]") {
  const std::string source = target("sm_80").source(chain(1));
  CHECK(contains(source, "__launch_bounds__(32)"));
  CHECK_FALSE(contains(source, "#include"));
  if (!has_compiler()) return;
  const std::string ptx = target("sm_80").assembly(chain(1));
  CHECK(contains(ptx, ".target sm_80"));
  CHECK(ptx.find('\0') == std::string::npos);
}

TEST_CASE("cuda: an image is made and loaded with no GPU", "[cuda][image]") {
  if (!has_compiler()) return;
  const ir::Loops loops = chain(3);
  const std::string bytes = target("sm_90").image(loops);
  CHECK(target("sm_90").load(bytes) != nullptr);
  const Image image = decode(bytes, 90);
  CHECK(image.generation == compiler_generation());
  CHECK(image.words == loops.words);
  CHECK(image.block[0] == 32);
  CHECK(image.cluster == 1);
  CHECK((image.cubin == compile_to_cubin(target("sm_90").source(loops), 90)));

  CHECK(error_of<FileError>([&] { target("sm_80").load(bytes); }) ==
        "a kernel's image is for sm_90, not for sm_80");
  CHECK_THROWS_AS(target("sm_90").load(bytes + '\0'), FileError);
  for (std::size_t size = 0; size < bytes.size(); size += size < 64 ? 1 : 61)
    CHECK_THROWS_AS(target("sm_90").load(bytes.substr(0, size)), FileError);
  const auto load_changed = [&](auto change) {
    Image changed = image;
    change(changed);
    target("sm_90").load(encode(changed));
  };
  CHECK_THROWS_AS(load_changed([](Image& i) { i.cubin.pop_back(); }), FileError);
  CHECK_THROWS_AS(load_changed([](Image& i) { i.cubin[0] = 0; }), FileError);
  CHECK_THROWS_AS(load_changed([](Image& i) { i.words = 512; }), FileError);
  CHECK_THROWS_AS(load_changed([](Image& i) { i.block[0] = 0; }), FileError);
  CHECK_THROWS_AS(load_changed([](Image& i) { i.cluster = -1; }), FileError);
}

TEST_CASE("cuda: a cache folder keeps a kernel for each architecture", "[cuda][disk]") {
  if (!has_compiler()) return;
  const sinter::testing::TemporaryFolder folder;
  const ir::Loops loops = chain(3);
  const auto compiles_for = [&](const std::string& name) {
    const std::int64_t before = runtime::counters.compiles;
    runtime::KernelCache().find_or_compile(target(name), std::array{&loops}, runtime::Workers({.threads = 1}),
                                           runtime::DiskCache::at(folder.path()));
    return runtime::counters.compiles - before;
  };
  CHECK(compiles_for("sm_90") == 1);
  CHECK(compiles_for("sm_80") == 1);
  CHECK(compiles_for("sm_90") == 0);
}

TEST_CASE("cuda: a failed compile says why", "[cuda]") {
  if (!has_compiler()) return;
  CHECK(
      contains(error_of<DeviceError>([] { target("sm_20").compile(chain(1)); }), "cannot compile for sm_20"));
  CHECK(contains(error_of<InternalError>([] { compile_to_cubin("int x = misspelt;", 90); }), "misspelt"));
}

TEST_CASE("cuda: threads compile at the same time", "[cuda]") {
  if (!has_compiler()) return;
  const std::string source = target("sm_90").source(chain(8));
  std::array<std::future<std::string>, 4> results;
  for (auto& result : results)
    result = std::async(std::launch::async, [&] { return compile_to_cubin(source, 90); });
  const std::string cubin = compile_to_cubin(source, 90);
  CHECK(cubin.starts_with("\177ELF"));
  for (auto& result : results) CHECK((result.get() == cubin));
}

TEST_CASE("cuda: a long kernel compiles on a small stack", "[cuda]") {
  if (!has_compiler()) return;
  std::packaged_task<std::string()> compile(
      [] { return compile_to_cubin(target("sm_90").source(chain(500)), 90); });
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  pthread_t thread{};
  const auto run = [](void* task) -> void* {
    (*static_cast<decltype(compile)*>(task))();
    return nullptr;
  };
  auto cubin = compile.get_future();
  REQUIRE(pthread_create(&thread, &attributes, run, &compile) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  CHECK_FALSE(cubin.get().empty());
}

TEST_CASE("cuda: a GPU that is not there is an error that says so", "[cuda]") {
  for (const int ordinal : {-1, 4096}) {
    CHECK_FALSE(backend().is_available(ordinal, {}));
    const std::string error = error_of<DeviceError>([&] { backend().open(ordinal, {}); });
    CAPTURE(error);
    CHECK((contains(error, "GPU") || contains(error, "driver") || contains(error, "cuInit")));
  }
  CHECK_NOTHROW(backend().empty_pools());
}

}  // namespace
}  // namespace sinter::cuda::testing
