// Memory, launches and faults on a real GPU.
#include "backends/cuda/backend.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/cuda/gpu.hpp"
#include "test/backends/cuda/trial.hpp"
#include "test/support/catch.hpp"

#include <array>
#include <future>
#include <numeric>

namespace sinter::cuda::testing {
namespace {

using ir::Op;
using ir::Scalar;
using Id = Trial::Id;

std::uint64_t word_of(const runtime::Allocation& memory) {
  return reinterpret_cast<std::uint64_t>(memory.get());
}

// Takes (counter, turns): counts to `turns` the slow way.
ir::Loops counting() {
  Trial trial(1);
  const Place counter{trial.destination("counter", DType::int32, 1), trial.integer(0)};
  const Id loop = trial.loop(trial.integer(0), trial.argument(Scalar::of_int(DType::int32, 0)), {});
  trial.store(counter, trial.lanewise(Op::add, {trial.load(counter), trial.integer(1)}));
  trial.add(ir::Code::end_loop, {}, {loop});
  return trial.loops;
}

int read_counter(runtime::Queue& queue, const runtime::Allocation& counter) {
  int count = 0;
  queue.download(&count, counter.get(), sizeof count);
  return count;
}

runtime::Allocation make_counter(runtime::Queue& queue) {
  const int zero = 0;
  auto counter = queue.allocate(sizeof zero);
  queue.upload(counter.get(), &zero, sizeof zero);
  return counter;
}

// Takes (first, end): the elements from first up to end fault, each with its number plus 1000.
ir::Loops faulting() {
  Trial trial(128);
  const Id index = trial.cast(trial.scaled(trial.global_thread(), 4, trial.lane(4)), DType::int64);
  const Id after_first = trial.lanewise(Op::le, {trial.argument(Scalar{}), index});
  const Id before_end = trial.lanewise(Op::lt, {index, trial.argument(Scalar{})});
  trial.add(ir::Code::fault, {},
            {trial.op(Op::bit_and, {after_first, before_end}), trial.plus(index, 1000), index},
            static_cast<std::uint64_t>(ir::FaultKind::division_by_zero));
  return trial.loops;
}

void launch(runtime::Queue& queue, const runtime::Executable& kernel, std::array<std::uint64_t, 2> words,
            std::int64_t blocks = 1) {
  queue.launch(kernel, words, blocks);
}

TEST_CASE("cuda: bytes go up, across and down", "[cuda]") {
  const auto queue = open_gpu();
  if (!queue) return;
  CHECK(queue->allocate(0) == nullptr);
  std::vector<int> sent(100'000);
  std::iota(sent.begin(), sent.end(), 0);
  const auto bytes = static_cast<std::int64_t>(sent.size() * sizeof(int));
  const auto first = queue->allocate(bytes);
  const auto second = queue->allocate(bytes);
  CHECK(word_of(second) % runtime::allocation_alignment == 0);

  std::vector<int> buffer = sent;
  queue->upload(first.get(), buffer.data(), bytes);
  buffer.assign(buffer.size(), -1);
  queue->copy(second.get(), first.get(), bytes);
  queue->download(buffer.data(), second.get(), bytes);
  CHECK((buffer == sent));
}

TEST_CASE("cuda: freed memory is reused, and running out is an error", "[cuda]") {
  const auto queue = open_gpu();
  if (!queue) return;
  const std::uint64_t freed = word_of(queue->allocate(1 << 20));
  CHECK(word_of(queue->allocate(1 << 20)) == freed);
  CHECK_THROWS_AS(queue->allocate(std::int64_t{1} << 50), MemoryError);
  CHECK_THROWS_AS(queue->allocate(ir::highest(DType::int64)), MemoryError);

  const auto counter = make_counter(*queue);
  backend().limit_pools(0);
  backend().empty_pools();
  backend().limit_pools(std::nullopt);
  CHECK(read_counter(*queue, counter) == 0);
}

TEST_CASE("cuda: a pool keeps an eighth of the memory, unless it is told otherwise", "[cuda]") {
  if (!open_gpu()) return;
  const PrimaryContext context(find_gpu(0).device, 0);
  Pool pool(context, 0, std::size_t{80} << 30, std::nullopt);
  CHECK(pool.limit() == std::int64_t{10} << 30);
  pool.set_limit(1 << 20);
  CHECK(pool.limit() == 1 << 20);
}

TEST_CASE("cuda: a kernel, its queue and its memory may go while it runs", "[cuda]") {
  const auto reader = open_gpu();
  if (!reader) return;
  constexpr int turns = 100'000;
  runtime::Allocation counter;
  for (int round = 0; round < 3; ++round) {
    const auto queue = open_gpu();
    if (round == 0) counter = make_counter(*queue);
    const auto faults = queue->target().compile(faulting());
    const auto counts = queue->target().compile(counting());
    launch(*queue, *faults, {0, 0});
    launch(*queue, *counts, {word_of(counter), turns});
    launch(*queue, *counts, {word_of(queue->allocate(4)), turns});
    launch(*queue, *faults, {0, 1});
  }
  CHECK(read_counter(*reader, counter) == 3 * turns);
}

TEST_CASE("cuda: any thread may launch, and keeps its own context", "[cuda]") {
  const auto queue = open_gpu();
  if (!queue) return;
  const auto kernel = queue->target().compile(counting());
  const auto counter = make_counter(*queue);
  const auto work = [&] {
    for (int i = 0; i < 100; ++i) launch(*queue, *kernel, {word_of(counter), 1});
    launch(*queue, *kernel, {word_of(counter), 1}, 0);
    queue->allocate(256);
    queue->synchronize();
    CUcontext current = nullptr;
    driver().cuCtxGetCurrent(&current);
    return current;
  };
  std::array<std::future<CUcontext>, 4> contexts;
  for (auto& context : contexts) context = std::async(std::launch::async, work);
  for (auto& context : contexts) CHECK(context.get() == nullptr);
  CHECK(read_counter(*queue, counter) == 400);
}

TEST_CASE("cuda: a fault is thrown once, by its own queue", "[cuda]") {
  if (!has_compiler()) return;
  const auto queue = open_gpu();
  const auto kernel = (queue ? queue->target() : target("sm_90")).compile(faulting());
  REQUIRE(kernel != nullptr);
  if (!queue) return;
  const auto other = open_gpu();

  launch(*queue, *kernel, {0, 0}, 8);
  CHECK_NOTHROW(queue->synchronize());

  launch(*queue, *kernel, {1234, 1235}, 8);
  CHECK_NOTHROW(other->synchronize());
  CHECK_THROWS_WITH(queue->check(), "integer division or remainder: 2234 was divided by zero");
  CHECK_NOTHROW(queue->synchronize());

  launch(*queue, *kernel, {0, 1 << 20}, 2048);
  CHECK_THROWS_AS(queue->synchronize(), ValueError);
  CHECK_NOTHROW(queue->synchronize());
}

TEST_CASE("cuda: a check that races a kernel sees all of its fault or none", "[cuda]") {
  const auto queue = open_gpu();
  if (!queue) return;
  const auto kernel = queue->target().compile(faulting());
  for (std::uint64_t element = 0; element < 500; ++element) {
    launch(*queue, *kernel, {element, element + 1});
    const auto poll = [&] {
      for (int i = 0; i < 100'000; ++i) queue->check();
      queue->synchronize();
    };
    REQUIRE_THROWS_WITH(
        poll(), "integer division or remainder: " + std::to_string(element + 1000) + " was divided by zero");
  }
}

}  // namespace
}  // namespace sinter::cuda::testing
