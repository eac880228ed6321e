// The host's CUDA streams, and tensors that pass between them. Loading a kernel may wait for the whole GPU,
// so each test runs its kernels once before it holds a stream up.
#include "test/support/allocations.hpp"
#include "test/support/cuda_host.hpp"

#include <cuda.h>
#ifdef SINTER_WITH_DLPACK
#include <dlpack/dlpack.h>
#endif

#include <future>
#include <mutex>
#include <thread>

namespace test {
namespace {

using sn::Tensor;

// Queues a read of x on the current context, and gives a tensor that will hold what was read.
struct Reader {
  const char* name;
  std::function<Tensor(const Tensor& x)> read;
};

Tensor copied_by_host(const void* from) {
  Tensor copy = sn::empty({1}, sn::DType::float32, gpu);
  CUDA(cudaMemcpyAsync(const_cast<void*>(copy.data()), from, sizeof(float), cudaMemcpyDeviceToDevice,
                       sn::Context::current().options().stream));
  return copy;
}

Tensor evaluated(Tensor x) {
  sn::eval(x);
  return x;
}

std::vector<Reader> readers() {
  return {
      {"lazily", [](const Tensor& x) { return evaluated(sn::abs(x)); }},
      {"by jit", sn::jit([](const Tensor& x) { return sn::abs(x); })},
      {"by assign",
       [](const Tensor& x) {
         Tensor copy = sn::empty({1}, sn::DType::float32, gpu);
         assign(copy, x);
         return copy;
       }},
#ifdef SINTER_WITH_DLPACK
      {"by DLPack", [](const Tensor& x) { return evaluated(sn::abs(sn::from_dlpack(sn::to_dlpack(x)))); }},
#endif
      {"by its address", [](const Tensor& x) { return copied_by_host(x.data()); }}};
}

TEST_CASE("a warm call only queues work, and on its own stream alone", "[streams]") {
  if (!has_gpu()) return;
  const Lane a, b;
  const auto twice = sn::jit([](const Tensor& x) { return x * 2; });
  const auto step = sn::jit([](const Tensor& x) { assign(x, x + 1); });
  const Tensor x = a.evaluate(filled(1)), other = b.evaluate(filled(5));
  a([&] { step(twice(x)); });

  StreamGate gate(a.stream, patience);
  const Tensor y = a([&] { return twice(x); });
  a([&] {
    const std::int64_t before = allocations();
    step(y);
    CHECK(allocations() == before);
  });
  a.context.check();
  CHECK(b.read(b([&] { return twice(other); })) == 10);
  CUDA(cudaStreamQuery(cudaStreamLegacy));
  CHECK(gate.holds());
  gate.open();
  CHECK(a.read(y) == 3);
}

TEST_CASE("a read waits for the stream that writes", "[streams]") {
  if (!has_gpu()) return;
  const Lane a, b;
  std::vector<Reader> all = readers();
  all.push_back({"to the host", [](const Tensor& x) { return x.to(sn::Device::cpu()); }});
  const Tensor x = a.evaluate(filled(0));
  const auto set = sn::jit([](const Tensor& t, const Tensor& value) { assign(t, value); });
  float value = 0;
  for (const Reader& reader : all) {
    for (int round = 0; round < 2; ++round) {
      CAPTURE(reader.name, round);
      {
        const StreamGate gate(a.stream, delay);
        const Tensor fresh = a.evaluate(filled(++value));
        CHECK(b.read(b([&] { return reader.read(fresh); })) == value);
      }
      const StreamGate gate(a.stream, delay);
      a([&] { set(x, ++value); });
      CHECK(b.read(b([&] { return reader.read(x); })) == value);
    }
  }
}

TEST_CASE("memory is neither reused nor overwritten while another stream may read it", "[streams]") {
  if (!has_gpu()) return;
  const auto allocator = std::make_shared<StreamOrderedAllocator>();
  const Lane a({.allocator = GENERATE(false, true) ? allocator : nullptr}), b;
  for (const Reader& reader : readers()) {
    for (const bool overwrites : {false, true, false, true}) {
      CAPTURE(reader.name, overwrites);
      Tensor x = a.evaluate(filled(7));
      const StreamGate gate(b.stream, delay);
      const Tensor seen = b([&] { return reader.read(x); });
      if (overwrites) a([&] { assign(x, -1); });
      x = {};
      CHECK(a.read(filled(-2)) == -2);
      CHECK(b.read(seen) == 7);
    }
  }
  b.context.synchronize();
  a.context.synchronize();
  CHECK(allocator->bytes_lent == 0);
  CHECK_FALSE(allocator->failed);
}

TEST_CASE("the host's allocator is called in stream order", "[streams]") {
  if (!has_gpu()) return;
  const auto allocator = std::make_shared<StreamOrderedAllocator>();
  const Lane lane({.allocator = allocator});
  CHECK_ERROR(lane([] { sn::empty({1L << 40}, sn::DType::float32, gpu); }), MemoryError,
              "4398046511104 bytes", "cuda:0");
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
  lane.evaluate(filled(0));
  const StreamGate gate(lane.stream, patience);
  Tensor x = lane.evaluate(filled(1));
  CHECK(allocator->bytes_lent == 4);
  x = {};
  CHECK(allocator->bytes_lent == 0);
  CHECK(allocator->allocated_on == lane.stream);
  CHECK(allocator->released_on == lane.stream);
  CHECK(gate.holds());
}

TEST_CASE("a borrow's owner is kept until the work is over", "[streams]") {
  if (!has_gpu()) return;
  const Lane lane;
  const Tensor memory = lane.evaluate(filled(3));
  const auto* const data = lane([&] { return memory.data<float>(); });
  const auto owner = GENERATE(std::make_shared<int>(), std::shared_ptr<int>(nullptr, [](int*) {}));
  const long unused = owner.use_count();
  const auto borrowed = [&] { return sn::borrow(data, {1}, {.device = gpu, .owner = owner}); };
  {
    const Tensor x = borrowed();
    CHECK(lane.read(x + 1) == 4);
  }
  CHECK(owner.use_count() == unused);

  StreamGate gate(lane.stream, patience);
  lane.evaluate(borrowed() + 1);
  CHECK(owner.use_count() == unused + 1);
  gate.open();
  lane.context.synchronize();
  CHECK(owner.use_count() == unused);
}

#ifdef SINTER_WITH_DLPACK
TEST_CASE("an import is ready on the stream that took it, and other streams wait for that", "[streams]") {
  if (!has_gpu()) return;
  const Lane producer, reader;
  const Tensor memory = producer.evaluate(filled(1));
  CHECK(reader.read(memory + 1) == 2);
  DLManagedTensorVersioned* const managed = producer([&] { return sn::to_dlpack(memory); });
  const StreamGate gate(producer.stream, delay);
  CUDA(cudaMemsetAsync(managed->dl_tensor.data, 0, sizeof(float), producer.stream));
  CHECK(reader.read(producer([&] { return sn::from_dlpack(managed); }) + 1) == 1);
}

TEST_CASE("an export is handed to a consumer's stream by a context on it", "[streams]") {
  if (!has_gpu()) return;
  const Lane producer, consumer;
  const Tensor seen = consumer.evaluate(filled(0));
  void* const into = consumer([&] { return const_cast<void*>(seen.data()); });
  consumer.context.synchronize();
  cudaStream_t stream = nullptr;
  CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  {
    const StreamGate late_producer(producer.stream, delay);
    DLManagedTensorVersioned* managed = nullptr;
    {
      const Tensor x = producer.evaluate(filled(9));
      const sn::ContextScope scope(sn::Context({.stream = stream}));
      managed = sn::to_dlpack(x);
    }
    const StreamGate late_consumer(stream, 2 * delay);
    CUDA(cudaMemcpyAsync(into, managed->dl_tensor.data, sizeof(float), cudaMemcpyDeviceToDevice, stream));
    managed->deleter(managed);
    for (int turn = 0; turn < 2; ++turn) CHECK(producer.read(filled(-1)) == -1);
  }
  CUDA(cudaStreamDestroy(stream));
  CHECK(consumer.read(seen) == 9);
}
#endif

TEST_CASE("tensors, kernels and faults may outlive their context and its stream", "[streams]") {
  if (!has_gpu()) return;
  const auto allocator = std::make_shared<StreamOrderedAllocator>();
  const Lane reader;
  for (int request = 1; request <= 4; ++request) {
    Tensor kept, dropped;
    {
      const Lane lane({.allocator = request % 2 == 0 ? allocator : nullptr});
      const auto dawdle = [](void*) { std::this_thread::sleep_for(delay); };
      CUDA(cudaLaunchHostFunc(lane.stream, dawdle, nullptr));
      kept = lane.evaluate(filled(request));
      dropped = lane.evaluate(filled(-1));
      lane.evaluate(sn::floor_divide(1, sn::astype(dropped + 1, sn::DType::int32)));
    }
    if (request == 4) sn::set_cache_limits({.kernels = 0, .plans = 0});
    dropped = {};
    const Lane next;
    next.evaluate(filled(-2));
    CHECK(reader.read(kept + 1) == request + 1);
    CHECK_NOTHROW(next.context.synchronize());
  }
  sn::set_cache_limits({});
  sn::clear_caches();
  CHECK(allocator->bytes_lent == 0);
  CHECK_FALSE(allocator->failed);
}

TEST_CASE("threads may pass tensors among streams that come and go", "[streams]") {
  if (!has_gpu()) return;
  const Tensor weights = evaluated(filled(1, {1 << 16}));
  const auto next = sn::jit([&](const Tensor& x) { return x + weights; });
  std::mutex mutex;
  std::pair<Tensor, float> latest{weights, 1};  // a tensor, and its elements' value
  const auto serve = [&](int thread) {
    int wrong = 0;
    for (int request = 0; request < 100; ++request) {
      cudaStream_t stream = nullptr;
      wrong += cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess;
      {
        const sn::ContextScope scope(sn::Context({.stream = stream}));
        std::unique_lock lock(mutex);
        auto [x, value] = latest;
        lock.unlock();
        for (int step = 0; step < 5; ++step, ++value) x = next(x);
        if (request % 4 == 0) wrong += sn::max(sn::abs(x - value)).item<float>() != 0;
        if (thread == 0 && request % 50 == 0) sn::clear_caches();
        lock.lock();
        latest = {x, value};
      }
      cudaStreamDestroy(stream);
    }
    return wrong;
  };
  std::vector<std::future<int>> mistakes;
  for (int thread = 0; thread < 6; ++thread)
    mistakes.push_back(std::async(std::launch::async, serve, thread));
  for (std::future<int>& wrong : mistakes) CHECK(wrong.get() == 0);
}

TEST_CASE("a fault goes to the context that ran the kernel, even on a shared stream", "[streams]") {
  if (!has_gpu()) return;
  const Lane a, b;
  const sn::Context neighbour({.stream = a.stream});
  const Tensor bad = a.evaluate(sn::floor_divide(1, sn::astype(a.evaluate(filled(0)), sn::DType::int32)));
  CHECK_NOTHROW(b.read(bad));
  {
    const sn::ContextScope scope(neighbour);
    CHECK_NOTHROW(bad.item<int>());
  }
  CHECK_THROWS_AS(a.context.check(), sn::ValueError);
  CHECK_NOTHROW(a.context.check());
}

template <class Function>
Function* driver_function(const char* name, int version) {
  void* address = nullptr;
  CUDA(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr));
  return reinterpret_cast<Function*>(address);
}

TEST_CASE("a thread's CUDA state is left as it was, and a foreign stream is an error", "[streams]") {
  if (!has_gpu()) return;
  const auto current = [get = driver_function<CUresult(CUcontext*)>("cuCtxGetCurrent", 4000)] {
    CUcontext context = nullptr;
    get(&context);
    return context;
  };
  const Lane lane;
  const Tensor x = lane.evaluate(filled(1));
  const auto on_bare_thread = [&] { return lane.read(x + 1) == 2 && current() == nullptr; };
  CHECK(std::async(std::launch::async, on_bare_thread).get());

  CUcontext foreign = nullptr;
  REQUIRE(driver_function<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate", 3020)(&foreign, 0, 0) ==
          0);
  CHECK(lane.read(x + 2) == 3);
  CHECK(current() == foreign);
  CHECK_ERROR(Lane().evaluate(filled(1)), DeviceError, "cuda:0", "stream must belong to this GPU");
  driver_function<CUresult(CUcontext)>("cuCtxDestroy", 4000)(foreign);

  auto mode = cudaStreamCaptureModeGlobal;
  CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
  CHECK(mode == cudaStreamCaptureModeGlobal);

  const sn::ContextScope scope(sn::Context({.stream = cudaStreamPerThread}));
  CHECK_ERROR(sn::empty({1}, sn::DType::float32, gpu), DeviceError, "cudaStreamPerThread");
}

}  // namespace
}  // namespace test
