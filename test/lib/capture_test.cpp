// Calls that the host captures in a CUDA graph.
#include "test/support/cuda_host.hpp"

#include <future>
#include <set>
#include <thread>

namespace test {
namespace {

using sn::Tensor;

class Graph {
 public:
  Graph(const Lane& lane, const std::function<void()>& work) {
    CUDA(cudaStreamBeginCapture(lane.stream, cudaStreamCaptureModeGlobal));
    CHECK_NOTHROW(lane(work));
    cudaGraph_t graph = nullptr;
    CUDA(cudaStreamEndCapture(lane.stream, &graph));
    CUDA(cudaGraphGetNodes(graph, nullptr, &nodes));
    CUDA(cudaGraphInstantiate(&executable_, graph, 0));
    CUDA(cudaGraphDestroy(graph));
  }
  Graph(const Graph&) = delete;
  ~Graph() { cudaGraphExecDestroy(executable_); }

  void launch(const Lane& lane) const { CUDA(cudaGraphLaunch(executable_, lane.stream)); }

  std::size_t nodes = 0;

 private:
  cudaGraphExec_t executable_ = nullptr;
};

// Long enough to be summed in two kernels, with a temporary between them.
constexpr int length = 1 << 20;

// Takes and overwrites whatever the pool has free.
void scribble(const Lane& lane) {
  std::vector<Tensor> held;
  for (const int elements : {1, 1 << 10, length})
    for (int i = 0; i < 8; ++i) held.push_back(lane.evaluate(filled(-1, {elements})));
  lane.context.synchronize();
}

// The driver lets go of a dead graph on a thread of its own.
bool eventually(const Lane& lane, const std::function<bool()>& holds) {
  for (int turn = 0; turn < 1000 && !holds(); ++turn) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    lane.context.synchronize();
  }
  return holds();
}

TEST_CASE("a plan is not tuned under capture, but at its next run", "[capture]") {
  if (!has_gpu()) return;
  int trials = 0;
  const Lane lane({.autotune = true, .trial_log = [&](const std::string&) { ++trials; }});
  const auto step = sn::jit([](const Tensor& x) { assign(x, x + 1); });
  const Tensor x = lane.evaluate(filled(0, {length}));
  trials = 0;
  const Graph graph(lane, [&] { step(x); });
  CHECK((graph.nodes == 1 && trials == 0));
  lane([&] { step(x); });
  CHECK(trials > 0);
  graph.launch(lane);
  CHECK(lane.read(sn::max(x)) == 2);
}

TEST_CASE("a product is captured at its first call, by the library or on tensor cores", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane;
  const sn::DType dtype = GENERATE(sn::DType::float32, sn::DType::bfloat16);
  const auto step = sn::jit([](const Tensor& x) { assign(x, sn::matmul(x, x) / 512 + 1); });
  const Tensor x = lane.evaluate(sn::full({512, 512}, 1, dtype, gpu));
  const Graph graph(lane, [&] { step(x); });
  for (const float wanted : {2, 5, 26}) {
    scribble(lane);
    graph.launch(lane);
    CHECK(lane.read(sn::astype(sn::min(x), sn::DType::float32)) == wanted);
  }
}

TEST_CASE("a graph replays temporaries, results and writes, warm or cold", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane({}, GENERATE(cudaStreamNonBlocking, cudaStreamDefault));
  const auto step = sn::jit([](const Tensor& x) {
    assign(x, x + 1);
    return sn::mean(x);
  });
  const Tensor x = lane.evaluate(filled(0, {length}));
  sn::clear_caches();
  if (GENERATE(false, true)) lane([&] { sn::eval(step(filled(0, {length})) * 10); });

  Tensor y;
  std::optional<Graph> graph;
  const Cost cost = cost_of([&] { graph.emplace(lane, [&] { sn::eval(y = step(x) * 10); }); });
  CHECK(std::cmp_equal(graph->nodes, cost.launches));
  for (int turn = 1; turn <= 3; ++turn) {
    graph->launch(lane);
    scribble(lane);
    CHECK(lane.read(y) == 10 * turn);
  }
}

TEST_CASE("a graph keeps its kernels, inputs and fault word, and then lets go", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane;
  const Tensor out = lane.evaluate(filled(0));
  const auto owner = std::make_shared<int>();
  std::optional<Graph> graph;
  {
    const Lane capturing;
    const Tensor x = capturing.evaluate(filled(2, {length})), one = lane.evaluate(filled(1));
    const Tensor borrowed = sn::borrow(one.data<float>(), {1}, {.device = gpu, .owner = owner});
    CUDA(cudaDeviceSynchronize());
    graph.emplace(capturing, [&] {
      assign(out, sn::mean(x) + one + borrowed);
      sn::eval(sn::floor_divide(1, sn::astype(one - 1, sn::DType::int32)));
      sn::clear_caches();
    });
  }
  sn::clear_caches();
  const Lane next;
  scribble(next);
  graph->launch(lane);
  CHECK(lane.read(out) == 4);
  CHECK_NOTHROW(next.context.synchronize());

  CHECK(owner.use_count() == 2);
  {
    const StreamGate gate(lane.stream, patience);
    graph->launch(lane);
    graph.reset();
    next.context.synchronize();
    CHECK(owner.use_count() == 2);
  }
  CHECK(eventually(lane, [&] { return owner.use_count() == 1; }));
}

TEST_CASE("a replay reports its fault to the context that was captured", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane;
  const Tensor index = lane.evaluate(sn::zeros({1}, sn::DType::int32, gpu)),
               table = lane.evaluate(filled(1, {3}));
  const Graph graph(lane, [&] { sn::eval(sn::take(table, index)); });
  for (const int value : {1, 3, 2, -4}) {
    lane([&] { assign(index, value); });
    graph.launch(lane);
    CUDA(cudaStreamSynchronize(lane.stream));
    if (std::abs(value) > 2) CHECK_ERROR(lane.context.check(), IndexError, "index " + std::to_string(value));
    CHECK_NOTHROW(lane.context.check());
  }
}

TEST_CASE("a capture reuses its dead memory", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane;
  Tensor x = lane.evaluate(filled(0));
  std::set<const void*> addresses;
  const Graph graph(lane, [&] {
    for (int layer = 0; layer < 20; ++layer) addresses.insert((x = x + 1).data());
  });
  CHECK(addresses.size() == 2);
  graph.launch(lane);
  graph.launch(lane);
  CHECK(lane.read(x) == 20);
}

TEST_CASE("a dead graph's memory comes back, even if sinter is called only in captures", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane;
  const Tensor x = lane.evaluate(filled(0, {length}));
  std::set<const void*> addresses;
  bool reused = false;
  for (int turn = 0; turn < 200 && !reused; ++turn) {
    Graph(lane, [&] { reused = !addresses.insert((x + 1).data()).second; }).launch(lane);
    CUDA(cudaStreamSynchronize(lane.stream));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  CHECK(reused);
}

TEST_CASE("what would wait is refused, and the capture goes on", "[capture]") {
  if (!has_gpu()) return;
  const Lane lane, other;
  const Tensor x = lane.evaluate(filled(1));
  const Graph graph(lane, [&] {
    CHECK_ERROR(x.item<float>(), DeviceError, "copying to the host", "being captured");
    CHECK_ERROR(sn::eval(sn::tensor({1}).to(gpu)), DeviceError, "copying from the host", "being captured");
    CHECK_ERROR(sn::synchronize(), DeviceError, "synchronize", "being captured");
    CHECK_ERROR(other.read(x), DeviceError, "capture holds up");
    lane.context.check();
    assign(x, 5);
  });
  graph.launch(lane);
  CHECK(other.read(x) == 5);
}

TEST_CASE("the legacy stream is refused while a blocking one is captured, and the capture goes on",
          "[capture]") {
  if (!has_gpu()) return;
  const Lane lane({}, cudaStreamDefault);
  const Tensor out = lane.evaluate(filled(0)), legacy = filled(2);
  sn::eval(legacy);
  const Graph graph(lane, [&] {
    assign(out, 3);
    const sn::ContextScope other{sn::Context()};
    CHECK_ERROR(sn::eval(legacy + 1), DeviceError, "legacy", "being captured");
  });
  graph.launch(lane);
  CHECK(lane.read(out) == 3);
}

TEST_CASE("tensors and contexts may die during a capture", "[capture]") {
  if (!has_gpu()) return;
  const auto allocator = std::make_shared<StreamOrderedAllocator>();
  const Lane lane({.allocator = allocator}, GENERATE(cudaStreamNonBlocking, cudaStreamDefault));
  const Tensor out = lane.evaluate(filled(0));
  Tensor own = lane.evaluate(filled(1)), legacy = filled(2);
  sn::eval(legacy);
  const Graph graph(lane, [&] {
    own = legacy = {};
    const sn::ContextScope brief(sn::Context({.stream = lane.stream}));
    assign(out, 3);
  });
  CHECK(graph.nodes == 1);
  graph.launch(lane);
  CHECK(lane.read(out) == 3);
  CHECK(allocator->bytes_lent == 4);
  CHECK_FALSE(allocator->failed);
}

TEST_CASE("a stream's only context may die during its capture", "[capture]") {
  if (!has_gpu()) return;
  Lane lane;
  const Tensor x = lane.evaluate(filled(4));
  CUDA(cudaStreamBeginCapture(lane.stream, cudaStreamCaptureModeGlobal));
  lane.context = sn::Context();
  cudaGraph_t graph = nullptr;
  CUDA(cudaStreamEndCapture(lane.stream, &graph));
  CUDA(cudaGraphDestroy(graph));
  CHECK(x.item<float>() == 4);
}

TEST_CASE("the host's allocator serves a capture", "[capture]") {
  if (!has_gpu()) return;
  const auto allocator = std::make_shared<StreamOrderedAllocator>();
  const Lane lane({.allocator = allocator});
  const Tensor x = lane.evaluate(filled(3, {length})), out = lane.evaluate(filled(0));
  const std::int64_t before = allocator->bytes_lent;
  const auto mean = sn::jit([](const Tensor& t) { return sn::mean(t); });
  const Graph graph(lane, [&] { assign(out, mean(x) + out); });
  CHECK(allocator->bytes_lent == before);
  CHECK_FALSE(allocator->failed);
  graph.launch(lane);
  graph.launch(lane);
  CHECK(lane.read(out) == 6);
}

TEST_CASE("another thread's capture in global mode neither stops sinter nor is spoiled", "[capture]") {
  if (!has_gpu()) return;
  const Lane capturing;
  const Tensor out = capturing.evaluate(filled(0));
  const Lane a, b({.allocator = std::make_shared<StreamOrderedAllocator>()});
  const auto work = [&] {
    const Tensor x = a.evaluate(sn::tensor({1.0F, 2.0F, 3.0F}).to(gpu));
    const float total = b.read(sn::sum(x * x));
    sn::clear_caches();
    return total + a.read(sn::mean(filled(1, {length})));
  };
  const Graph graph(capturing, [&] {
    assign(out, 8);
    CHECK(std::async(std::launch::async, work).get() == 15);
  });
  graph.launch(capturing);
  CHECK(capturing.read(out) == 8);
}

}  // namespace
}  // namespace test
