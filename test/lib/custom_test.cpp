// The host's own kernels, and the compiling of its CUDA source.
#include "test/support/custom_kernels.hpp"
#include "test/support/plans.hpp"

#include <atomic>
#include <thread>

namespace test {
namespace {

namespace param = sn::param;
using sn::CustomKernel;
using sn::KernelArguments;
using sn::Tensor;
using std::nullopt;

// (x) gives x doubled, and as int32 how many of each row are positive.
sn::KernelDefinition two_results(std::atomic<int>& runs) {
  return {
      .name = "two_results",
      .parameters = {param::Input{"x", float32}, param::Output{"doubled", "x"},
                     param::Output{
                         "positive",
                         {},
                         int32,
                         [](const KernelArguments& call) { return sn::Shape{call.shape("x")[0]}; }}},
      .cuda = R"(__global__ void two_results(const float* x, float* doubled, int* positive) {
  extern __shared__ int flags[];
  const int column = threadIdx.y, i = blockIdx.z * blockDim.y + column;
  doubled[i] = 2 * x[i];
  flags[column] = x[i] > 0;
  __syncthreads();
  if (column > 0) return;
  int count = 0;
  for (int k = 0; k < blockDim.y; ++k) count += flags[k];
  positive[blockIdx.z] = count;
})",
      .launch =
          [](const KernelArguments& call) {
            // More than a kernel has unless it asks.
            return sn::CudaLaunch{{1, 1, call.shape("x")[0]}, {1, call.shape("x")[1]}, 60 << 10};
          },
      .cpu =
          [&runs](const sn::CpuTask& task) {
            ++runs;
            const std::int64_t columns = task.shape("x")[1];
            std::fill_n(task.write<int>("positive"), task.size("positive"), 0);
            for (std::int64_t i = 0; i < task.size("x"); ++i) {
              task.write<float>("doubled")[i] = 2 * task.read<float>("x")[i];
              task.write<int>("positive")[i / columns] += task.read<float>("x")[i] > 0 ? 1 : 0;
            }
          },
  };
}

TEST_CASE("a custom kernel is lazy, and what is around it fuses", "[custom]") {
  const CustomKernel kernel(polynomial());
  on_each_device([&](const Place& place) {
    const Tensor x = floats({1, 2, 3, 4, 5, 6}, {2, 3}, place);
    Tensor y;
    CHECK(cost_of([&] { y = sn::abs(kernel(sn::transpose(x) - 1, nullopt, -2, 2)[0] + 1) * 3; }).launches ==
          0);
    const sn::Explanation plan = sn::explain(y);
    REQUIRE(plan.kernels.size() == 3);
    CHECK(plan.kernels[1].operators == std::vector<std::string>{"polynomial"});
    CHECK(plan.kernels[1].bytes_read == 24);
    CHECK(plan.kernels[1].bytes_written == 24);
    compile_for_absent_gpu({y});
    CHECK(values_of(y) == Values{3, 51, 3, 93, 21, 147});
  });
}

TEST_CASE("each call in one graph binds its own absent, constant and scalar arguments", "[custom]") {
  const CustomKernel kernel(polynomial());
  const Writer calls = [&](const Tensors& x) {
    const Tensor plain = kernel(x[0], nullopt, 2, 1)[0];
    return Tensors{plain,
                   kernel(x[0], plain, 2, 1)[0],
                   kernel(x[0], nullopt, 2, 2)[0],
                   kernel(x[0], x[0], 3, 0)[0],
                   kernel(x[0], nullopt, x[1], 1)[0],
                   kernel(x[0], nullopt, x[1] * 2, 1)[0],
                   kernel(sn::slice(x[0], 0, 1), nullopt, sn::max(x[0]), 1)[0],
                   kernel(sn::full({}, 4.0, float32, x[0].device()), nullopt, true, 2)[0]};
  };
  with_and_without_jit(calls, [](const Writer& call, const Place& place) {
    for (const double a : {0.5, 10.0}) {
      const Tensors y = call({floats({1, 2, 3}, place), a});
      const std::vector<Values> wanted{
          {2, 4, 6}, {4, 8, 12}, {2, 8, 18}, {4, 5, 6}, {a, 2 * a, 3 * a}, {2 * a, 4 * a, 6 * a},
          {6, 9},    {16}};
      sn::eval(y);
      for (std::size_t k = 0; k < y.size(); ++k) CHECK(values_of(y[k]) == wanted[k]);
    }
  });
}

TEST_CASE("a number may stand for a tensor", "[custom]") {
  const CustomKernel kernel(polynomial());
  on_cpu([&](const Place&) {
    const Tensor evaluated = sn::astype(4, float32);
    sn::eval(evaluated);
    CHECK(values_of(kernel(evaluated, 1.0, 2, 2)[0]) == Values{33});
    CHECK(values_of(sn::jit([&](const Tensor& x) { return kernel(x, nullopt, 2, 2)[0]; })(3.0)) ==
          Values{18});
  });
}

TEST_CASE("a new scalar or size compiles no custom kernel again", "[custom]") {
  const CustomKernel kernel(polynomial());
  on_each_device([&](const Place& place) {
    const Tensor x = sn::ones({5000}, float32, place.device);
    sn::eval(x);
    sn::eval(kernel(x, nullopt, 1, 1));
    const Cost cost = cost_of([&] {
      for (const int n : {1, 129, 2500, 5000})
        CHECK(values_of(kernel(sn::slice(x, 0, 0, n), nullopt, n, 1)[0]) == Values(n, n));
    });
    CHECK(cost.compiles == 0);
    CHECK(cost.launches == 4);
    CHECK(kernel(sn::slice(x, 0, 0, 0), nullopt, 1, 1)[0].size() == 0);
  });
}

TEST_CASE("a kernel with several outputs runs once, whichever are used and when", "[custom]") {
  std::atomic<int> runs = 0;
  const CustomKernel kernel(two_results(runs));
  on_each_device([&](const Place& place) {
    const Tensor x = floats({1, -2, 3, -4, -5, 6}, {2, 3}, place);
    const Values doubled{2, -4, 6, -8, -10, 12};
    compile_for_absent_gpu(kernel(x));
    const auto launches = [](const auto& work) { return cost_of(work).launches; };

    const Tensors both = kernel(x);
    CHECK(launches([&] { CHECK(values_of(both[1]) == Values{2, 1}); }) == 1);
    CHECK(launches([&] { CHECK(values_of(both[0]) == doubled); }) == 0);

    Tensors later = kernel(x);
    const Tensor more = later[1] + 1, target = sn::empty({2, 3}, float32, place.device);
    const Tensor first = later[0];
    later.clear();
    CHECK(launches([&] { sn::assign(target, first); }) == 2);
    CHECK(launches([&] { CHECK(values_of(more) == Values{3, 2}); }) == 1);
    CHECK(values_of(target) == doubled);

    const Tensor alone = kernel(x)[1];
    CHECK(values_of(alone) == Values{2, 1});
    CHECK(values_of(sn::jit([&](const Tensor& in) { return kernel(in)[0]; })(x)) == doubled);
  });
}

TEST_CASE("a long program is not cut between the outputs of a call", "[custom]") {
  std::atomic<int> runs = 0;
  const CustomKernel kernel(two_results(runs));
  on_cpu([&](const Place& place) {
    Tensor x = floats({1, -1}, {1, 2}, place), count = 0;
    constexpr int calls = 700;
    for (int k = 0; k < calls; ++k) {
      const Tensors both = kernel(x);
      x = both[0] / 2;
      count = count + both[1];
    }
    CHECK(values_of(count) == Values{calls});
    CHECK(runs == calls);
  });
}

TEST_CASE("threads may drop some outputs of a call while others are evaluated", "[custom]") {
  std::atomic<int> runs = 0;
  const CustomKernel kernel(two_results(runs));
  on_cpu([&](const Place& place) {
    const Tensor x = floats({1, -1}, {1, 2}, place);
    for (int k = 0; k < 300; ++k) {
      Tensors both = kernel(x);
      const std::jthread other([&] { both[0] = Tensor(); });
      REQUIRE(values_of(both[1]) == Values{1});
    }
  });
}

TEST_CASE("an update is ordered with what reads its tensor before and after", "[custom]") {
  const CustomKernel kernel(accumulate());
  const Writer writer = [&](const Tensors& x) {
    const Tensor earlier = x[0] * 10;
    const Tensor before = kernel(x[0], x[1] + 1)[0];
    const Tensor between = x[0] * 10;
    kernel(x[0], before);
    return Tensors{earlier, before, between, x[0] * 10};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensor total = floats({1, 2}, place);
    const Tensors seen = write({total, floats({3, 5}, place)});
    CHECK(values_of(total) == Values{6, 10});
    const std::vector<Values> wanted{{10, 20}, {1, 2}, {50, 80}, {60, 100}};
    for (std::size_t k = 0; k < seen.size(); ++k) CHECK(values_of(seen[k]) == wanted[k]);
  });
}

TEST_CASE("any view can be updated, and what overlaps it is read as it was", "[custom]") {
  const CustomKernel kernel(accumulate());
  const auto part = [](const Tensor& x, int first, int end, int step = 1) {
    return sn::slice(x, 0, first, end, step);
  };
  const Writer writer = [&](const Tensors& x) {
    kernel(part(x[0], 1, 4), part(x[0], 0, 3));
    kernel(part(x[1], 0, 4, 2), part(x[1], 1, 4, 2));
    kernel(part(x[2], 2, 4), part(x[2], 0, 2));
    kernel(sn::flip(x[3]), x[3]);
    // The function's own tensors, of which only one is used afterwards.
    const Tensor own = x[4] + 1, same = x[4] + 1, unused = x[4] + 1;
    kernel(part(own, 0, 2), part(same, 2, 4));
    return Tensors{own, same, kernel(unused, same)[0]};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    Tensors x(5);
    for (Tensor& each : x) each = floats({1, 2, 4, 8}, place);
    const Tensors made = write(x);
    const std::vector<Values> wanted{{1, 3, 6, 12}, {3, 2, 12, 8}, {1, 2, 5, 10}, {9, 6, 6, 9}, {1, 2, 4, 8}};
    for (std::size_t k = 0; k < x.size(); ++k) CHECK(values_of(x[k]) == wanted[k]);
    CHECK(values_of(made[0]) == Values{7, 12, 5, 9});
    CHECK(values_of(made[1]) == Values{2, 3, 5, 9});
    CHECK(values_of(made[2]) == Values{2, 3, 5, 9});
  });
}

TEST_CASE("a dense argument is updated where it lies", "[custom]") {
  const CustomKernel kernel(accumulate());
  const auto step =
      sn::jit([&](const Tensor& cache, const Tensor& row) { kernel(sn::slice(cache, 0, 3, 4), row); });
  for (const std::string& target : targets())
    CHECK(step.explain(sn::empty({10, 8}), sn::empty({1, 8}), {.target = target}).kernels.size() == 1);
}

TEST_CASE("two views of one tensor can be updated by one call", "[custom]") {
  const CustomKernel exchange({
      .name = "exchange",
      .parameters = {param::Update{"a"}, param::Update{"b"}, param::Update{.name = "c", .optional = true}},
      .cuda = R"(__global__ void exchange(float* a, float* b, float*) {
  const float first = a[threadIdx.x];
  a[threadIdx.x] = b[threadIdx.x];
  b[threadIdx.x] = first;
})",
      .launch = [](const KernelArguments& call) { return sn::CudaLaunch{{1}, {call.size("a")}}; },
      .cpu =
          [](const sn::CpuTask& task) {
            std::swap_ranges(task.write<float>("a"), task.write<float>("a") + task.size("a"),
                             task.write<float>("b"));
          },
  });
  const Writer writer = [&](const Tensors& x) {
    exchange(sn::slice(x[0], 0, 0, 2), sn::slice(x[0], 0, 2, 4), nullopt);
    exchange(x[0], x[1], nullopt);
    return Tensors{};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensors x{floats({1, 2, 3, 4}, place), floats({5, 6, 7, 8}, place)};
    write(x);
    CHECK(values_of(x[0]) == Values{5, 6, 7, 8});
    CHECK(values_of(x[1]) == Values{3, 4, 1, 2});
  });
}

// (x) adds 1 to x in place, however many times it is told to go round first.
sn::KernelDefinition tunable(std::vector<std::int64_t>& tried) {
  return {
      .name = "tunable",
      .parameters = {param::Update{"x", float32}},
      .cuda = R"(__global__ void tunable(float* x) {
  static_assert(ROUNDS >= 0, "this one does not compile");
  for (int k = 0; k < ROUNDS; ++k) __nanosleep(100);
  x[threadIdx.x] += 1;
})",
      .launch = [](const KernelArguments& call) { return sn::CudaLaunch{{1}, {call.size("x")}}; },
      .cpu =
          [&tried](const sn::CpuTask& task) {
            if (task.constant("ROUNDS") < 0) throw std::runtime_error("this one does not run");
            tried.push_back(task.constant("ROUNDS"));
            for (std::int64_t i = 0; i < task.size("x"); ++i) task.write<float>("x")[i] += 1;
          },
      .configurations = {{{"ROUNDS", 5}}, {{"ROUNDS", -1}}, {{"ROUNDS", 0}}},
  };
}

TEST_CASE("configurations are tuned on the first run, and leave no trace in what they update", "[custom]") {
  on_each_device([](const Place& place) {
    std::vector<std::int64_t> tried;
    std::vector<std::string> trials;
    const CustomKernel kernel(tunable(tried));
    const sn::ContextScope scope{sn::Context(
        {.trial_log = [&](const std::string& line) { trials.push_back(line); }, .cache_dir = ""})};
    const Tensor x = floats({1, 2}, place);
    kernel(x);
    CHECK(values_of(x) == Values{2, 3});
    REQUIRE(trials.size() == 3);
    CHECK(has(trials[1], "custom ROUNDS=-1"));
    CHECK(has(trials[1], "this one does not"));

    tried.clear();
    kernel(x);
    CHECK(values_of(x) == Values{3, 4});
    CHECK(trials.size() == 3);
    if (place.is_gpu()) return;
    REQUIRE(tried.size() == 1);
    CHECK(has(trials[tried[0] == 5 ? 0 : 2], R"("chosen":true)"));
  });
}

TEST_CASE("the schedule callback may choose a configuration", "[custom]") {
  on_cpu([](const Place& place) {
    std::vector<std::int64_t> tried;
    const CustomKernel kernel(tunable(tried));
    const auto under = [&](const std::string& text) {
      const sn::ContextScope scope{sn::Context({.schedule = [&](const sn::KernelReport&) { return text; }})};
      kernel(floats({1}, place));
    };
    under("custom ROUNDS = 0");
    CHECK(tried == std::vector<std::int64_t>{0});
    CHECK_ERROR(under("custom ROUNDS=1"), ValueError, "tunable", "custom ROUNDS=5");
  });
}

TEST_CASE("wrong arguments are refused when the kernel is called", "[custom]") {
  const CustomKernel kernel(polynomial()), adder(accumulate());
  const Tensor x = sn::ones({3});
  CHECK_ERROR(kernel(x, nullopt, 1), ValueError, "polynomial", "4 arguments", "x, bias, a, POWER", "3");
  CHECK_ERROR(kernel(nullopt, x, 1, 1), ValueError, "argument x", "not optional");
  CHECK_ERROR(kernel(x, nullopt, nullopt, 1), ValueError, "argument a", "not optional");
  CHECK_ERROR(kernel(sn::ones({3}, int32), nullopt, 1, 1), DTypeError, "argument x", "float32", "int32 [3]");
  CHECK_ERROR(kernel(x, nullopt, x, 1), ShapeError, "argument a", "[3]");
  CHECK_ERROR(kernel(x, nullopt, 1, sn::sum(x)), ValueError, "argument POWER", "plain number");
  CHECK_ERROR(kernel(x, nullopt, 1, NAN), ValueError, "argument POWER", "finite");
  CHECK_ERROR(kernel(Tensor(), nullopt, 1, 1), ValueError, "argument x");
  CHECK_ERROR(kernel(sn::placeholder({3}), nullopt, 1, 1), ValueError, "placeholder");
  CHECK_ERROR(sn::jit([&](const Tensor& power) { return kernel(x, nullopt, 1, power); })(2), ValueError,
              "traced");
  const std::array<float, 3> constant{};
  CHECK_ERROR(adder(sn::borrow(constant.data(), {3}), x), ValueError, "argument total", "const");
  CHECK_ERROR(adder(sn::broadcast_to(sn::ones({1}), {3}), x), ValueError, "overlaps itself");

  sn::KernelDefinition narrow = polynomial();
  narrow.parameters[3] = param::Scalar{"a", int8};
  CHECK_ERROR(CustomKernel(narrow)(x, nullopt, 1.5, 1), DTypeError, "argument a", "int8");
  CHECK_ERROR(CustomKernel(narrow)(x, nullopt, 200, 1), ValueError, "200", "int8");
}

TEST_CASE("a definition that cannot work is refused", "[custom]") {
  const auto with = [](const auto& change) {
    sn::KernelDefinition definition = polynomial();
    change(definition);
    return CustomKernel(definition);
  };
  using Definition = sn::KernelDefinition;
  CHECK_ERROR(with([](Definition& d) { d.name = "a\"); b("; }), ValueError, "identifier");
  CHECK_ERROR(with([](Definition& d) { d.parameters[5] = param::Constant{"N = 1; int m"}; }), ValueError,
              "identifier");
  CHECK_ERROR(with([](Definition& d) { d.parameters[5] = param::Constant{"x"}; }), ValueError, "x", "twice");
  CHECK_ERROR(with([](Definition& d) { d.parameters[2] = param::Output{"y", "z"}; }), ValueError, "output y");
  CHECK_ERROR(with([](Definition& d) { d.parameters[2] = param::Input{"y"}; }), ValueError, "no output");
  CHECK_ERROR(with([](Definition& d) { d.parameters[3] = param::Scalar{"a", float16}; }), DTypeError,
              "float32");
  CHECK_ERROR(with([](Definition& d) { d.launch = {}; }), ValueError, "launch");
  CHECK_ERROR(with([](Definition& d) { d.configurations = {{{"A", 1}}, {{"B", 1}}}; }), ValueError,
              "same constants");

  const auto plan = [&](const auto& change, const std::string& target) {
    return sn::explain(with(change)(sn::ones({3}), nullopt, 1, 1), {.target = target});
  };
  const auto launch = [](const sn::CudaLaunch& given) {
    return [=](Definition& d) { d.launch = [=](const KernelArguments&) { return given; }; };
  };
  CHECK_ERROR(plan([](Definition& d) { d.cpu = {}; }, "avx2"), DeviceError, "polynomial", "CPU");
  if (!plans_for("sm_90")) return;
  CHECK_ERROR(plan([](Definition& d) { d.cuda = {}; }, "sm_90"), DeviceError, "polynomial", "CUDA");
  CHECK_ERROR(plan(launch({{1, 70000}, {1}}), "sm_90"), ValueError, "grid", "70000");
  CHECK_ERROR(plan(launch({{1}, {64, 64}}), "sm_90"), ValueError, "1024", "[64, 64]");
  CHECK_ERROR(plan(launch({{1}, {}}), "sm_90"), ValueError, "block");
}

TEST_CASE("a task's mistakes and exceptions reach the caller", "[custom]") {
  const auto run = [](std::function<void(const sn::CpuTask&)> body) {
    sn::KernelDefinition definition = polynomial();
    definition.cpu = std::move(body);
    sn::eval(CustomKernel(definition)(sn::empty({5000}), nullopt, 1, 1));
  };
  CHECK_ERROR(run([](const auto& task) { task.template write<float>("x"); }), ValueError, "x is an input");
  CHECK_ERROR(run([](const auto& task) { task.template read<double>("x"); }), DTypeError, "float32",
              "float64");
  CHECK_ERROR(run([](const auto& task) { task.shape("bias"); }), ValueError, "absent");
  CHECK_ERROR(run([](const auto& task) { task.constant("z"); }), ValueError, "\"z\"");
  CHECK_THROWS_AS(run([](const auto&) { throw std::logic_error("the host's own"); }), std::logic_error);
}

TEST_CASE("bad CUDA source gets the compiler's message, with its own line numbers", "[custom]") {
  if (!compiles_for_absent_gpu() && !sn::is_available(sn::Device::cuda())) return;
  const auto compile = [](const std::string& source, DType dtype = float32) {
    sn::KernelDefinition definition = polynomial();
    definition.parameters = {param::Input{"x"}, param::Output{"y", "x"}};
    definition.cuda = source;
    return compiled_for_gpu(CustomKernel(definition)(sn::empty({3}, dtype)));
  };
  CHECK_ERROR(compile("__global__ void polynomial(const float* x, float* y) {\n\n  *y = missing;\n}"),
              CompileError, "polynomial(3)", "missing");
  CHECK_ERROR(compile("__global__ void polynomial(const float* x) {}"), CompileError, "too many arguments");
  CHECK_ERROR(compile("__global__ void polynomial(const double* x, float* y) {}"), CompileError,
              "const double *");
  CHECK_ERROR(compile("__global__ void other() {}"), CompileError, "polynomial");
  CHECK_ERROR(compile("__global__ void polynomial(const __half* x, __half* y) {}", bfloat16), CompileError,
              "__nv_bfloat16");
  CHECK_NOTHROW(
      compile("#include <cooperative_groups.h>\ntemplate <class T> __global__ void polynomial(const T* x, "
              "void* y) {}",
              float16));
  CHECK(has(compile("#include <cuda_fp16.h>\n__global__ void polynomial(const __half* x, __half* y) { *y = "
                    "hexp(*x); } // \\",
                    float16)
                .kernels[0]
                .assembly,
            "ex2"));

  sn::ScalarDefinition function = high_half();
  function.cuda = "__device__ int high_half(int a, int b) {\n  return c;\n}";
  CHECK_ERROR(compiled_for_gpu({sn::ScalarFunction(function)(sn::empty({3}, int32), 1)}), CompileError,
              "high_half(2)");
}

TEST_CASE("CUDA source that would lose a number's value is refused", "[custom]") {
  if (!compiles_for_absent_gpu() && !sn::is_available(sn::Device::cuda())) return;
  const auto compile = [](const std::string& source) {
    sn::KernelDefinition definition = polynomial();
    definition.parameters = {param::Input{"x"}, param::Output{"y", "x"}, param::Scalar{"a"}, size_of("x")};
    definition.cuda = source;
    compiled_for_gpu(CustomKernel(definition)(sn::empty({3}), 1));
  };
  CHECK_NOTHROW(compile("__global__ void polynomial(const float*, float*, double a, size_t n) {}"));
  CHECK_NOTHROW(compile("template <class T, class N> __global__ void polynomial(const T*, T*, T a, N n) {}"));
  CHECK_ERROR(compile("__global__ void polynomial(const float*, float*, long long n, float a) {}"),
              CompileError, "a is float32", "n is int64");
  CHECK_ERROR(compile("__global__ void polynomial(const float*, float*, float a, int n) {}"), CompileError,
              "n is int64");

  sn::ScalarDefinition function = high_half();
  function.cuda = "__device__ int high_half(int a, short b) { return a * b; }";
  CHECK_ERROR(compiled_for_gpu({sn::ScalarFunction(function)(sn::empty({3}, int32), 1)}), CompileError,
              "operand 1");
}

TEST_CASE("a kernel may check its arguments, all of which may be absent", "[custom]") {
  sn::KernelDefinition definition = polynomial();
  definition.parameters = {param::Input{"x", float32, true},
                           param::Output{"y", {}, float32, [](const auto&) { return sn::Shape{1}; }}};
  definition.check = [](const KernelArguments& call) {
    if (call.has("x") && call.size("x") != call.size("y")) throw sn::ShapeError("x is not like y");
  };
  const CustomKernel kernel(definition);
  CHECK(kernel(nullopt)[0].size() == 1);
  CHECK_ERROR(kernel(sn::ones({2})), ShapeError, "not like");
}

}  // namespace
}  // namespace test
