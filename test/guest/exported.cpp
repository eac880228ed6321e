// A host that has only files: no compiler may enter its process. It starts itself again to have them written.
#include "test/guest/process.hpp"
#include "test/support/exported_layer.hpp"
#include "test/support/folder.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <thread>

namespace {

namespace sn = sinter;
using guest::require;

constexpr int most_rows = 40;
const char* argument = nullptr;

// What `test::layer` gives, with no kernel's help.
std::vector<float> expected(const std::vector<float>& x, float a) {
  const std::vector<float> weights = test::quarters({test::layer_inputs, 16}, 5).to_vector<float>();
  const std::size_t rows = x.size() / test::layer_inputs;
  std::vector<float> y((rows + 1) * 16);
  for (std::size_t i = 0; i < rows * 16; ++i) {
    auto sum = static_cast<float>(rows);
    for (std::size_t k = 0; k < test::layer_inputs; ++k)
      sum += x[i / 16 * test::layer_inputs + k] * weights[k * 16 + i % 16];
    sum = std::max(sum, 0.0F);
    y[rows * 16 + i % 16] += y[i] = a * sum * sum - 1;
  }
  return y;
}

void require_right(const sn::ExportedFunction& function, int rows, sn::Device device = {}) {
  const sn::Tensor x = test::quarters({rows, test::layer_inputs}, 7);
  std::vector<float> got;
  for (const sn::Tensor& result : function(x.to(device), 0.5))
    std::ranges::copy(result.to_vector<float>(), std::back_inserter(got));
  const std::vector<float> wanted = expected(x.to_vector<float>(), 0.5);
  const auto is_close = [](float a, float b) { return std::abs(a - b) <= 1e-6 * std::abs(b); };
  require(std::ranges::equal(got, wanted, is_close), "an exported function gave other values");
}

void require_no_compiler() {
  for (const char* name : {"sinter-llvm", "LLVM", "nvrtc"})
    require(!guest::is_mapped(name), "a compiler was loaded");
  require(sn::stats().compiles == 0 && sn::stats().plans == 0, "something was planned or compiled");
}

constexpr int skipped = 77;

void write(sn::Device device) {
  if (!sn::is_available(device) || (device == sn::Device() && !sn::is_available(sn::CpuIsa::portable)))
    guest::skip("there is no compiler for the device");
  const sn::Tensor x = sn::placeholder({1, test::layer_inputs}, sn::DType::float32, device);
  test::layer(sn::CustomKernel(test::polynomial()), device)
      .export_to(argument, x, 1.0, {.dynamic = {{{{x, 0}}, 1, most_rows}}});
}

// By another process, which may compile.
std::string written_by(std::string writer, const sn::testing::TemporaryFolder& folder) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe"), path = folder / "0";
  const std::array<char*, 4> arguments{program.data(), writer.data(), path.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  require(posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ) == 0 &&
              waitpid(child, &status, 0) == child && WIFEXITED(status),
          "the writer did not run");
  if (WEXITSTATUS(status) == skipped) {
    std::filesystem::remove_all(folder.path());
    guest::skip("nothing could be exported");
  }
  require(WEXITSTATUS(status) == 0, "the writer failed");
  return path;
}

void load_fifty(sn::Device device, const std::string& writer) {
  const sn::testing::TemporaryFolder folder;
  const std::string path = written_by(writer, folder);
  const sn::CustomKernel kernel(test::polynomial());
  std::vector<sn::ExportedFunction> functions;
  for (int k = 1; k <= 50; ++k) {
    std::filesystem::copy_file(path, folder / std::to_string(k));
    functions.emplace_back(folder / std::to_string(k), sn::LoadOptions{.kernels = {kernel}});
  }
  require_right(functions[0], most_rows, device);
  const int threads = guest::thread_count();
  for (int k = 0; k < 50; ++k) require_right(functions[k], 1 + k % most_rows, device);
  require(guest::thread_count() <= threads + static_cast<int>(std::thread::hardware_concurrency()),
          "files brought threads");
  require_no_compiler();
}

constexpr int product_side = 512;

// On sm_90 it has a kernel of each kind: tiles, cuBLASLt, the host's own, and an ordinary one.
void write_products(const std::string& target) {
  const sn::Device device = target.empty() ? sn::Device::cuda() : sn::Device::cpu();
  if (!sn::is_available(device)) guest::skip("there is no GPU");
  const sn::CustomKernel polynomial(test::polynomial());
  const sn::Tensor x = sn::placeholder({64, product_side}, sn::DType::float32, device);
  const sn::Tensor w = sn::placeholder({product_side, product_side}, sn::DType::float32, device);
  sn::jit([&](const sn::Tensor& a, const sn::Tensor& b) {
    const auto narrow = [](const sn::Tensor& each) { return astype(each, sn::DType::bfloat16); };
    const sn::Tensor tiled = matmul(narrow(a), narrow(b), {.dtype = sn::DType::float32}) + 1;
    return std::vector{tiled, polynomial(matmul(a, b), std::nullopt, 1.0, 2)[0]};
  }).export_to(argument, x, w, {.target = target, .dynamic = {{{{x, 0}}, 64, 192, 64}}});
}

void load_products(const std::string& path) {
  const sn::ExportedFunction function(path);
  const auto on_gpu = [](int rows, float value) {
    return sn::tensor(std::vector(std::size_t{product_side} * rows, value), {rows, product_side})
        .to(sn::Device::cuda());
  };
  for (const int rows : {64, 128, 192}) {
    const std::vector<sn::Tensor> results = function(on_gpu(rows, 0.5F), on_gpu(product_side, 0.25F));
    for (const auto& [result, wanted] : {std::pair(results[0], 65.0F), std::pair(results[1], 4096.0F)})
      require(result.to_vector<float>() == std::vector(std::size_t{product_side} * rows, wanted),
              "a product went wrong");
  }
  require_no_compiler();
}

void load_products_fixture() try {
  const sn::ExportedFunction function(argument);
  require(function.signature() ==
              "(float32 [n0, 512], float32 [512, 512]), n0 from 64 to 192 in steps of 64 for sm_90",
          "the fixture has another signature");
} catch (const sn::DeviceError& error) {
  guest::skip(error.what());
}

void require_x86() {
#ifndef __x86_64__
  guest::skip("the fixtures are for x86-64");
#endif
}

// It has what the layer lacks: two dynamic sizes, writes, a call into libm, and results of every kind.
void write_ledger() {
  const sn::Tensor calls = sn::tensor({100}), totals = sn::placeholder({1, 1}), angles = sn::placeholder({1});
  sn::jit([&](const sn::Tensor& sums, const sn::Tensor& x) {
    assign(calls, calls + 1);
    assign(sums, sums + sin(x));
    return std::vector<sn::Tensor>{calls, slice(sums, 0, 1), flip(x * 2), x.size(), slice(x, 0, 0, 0)};
  })
      .export_to(
          argument, totals, angles,
          {.target = "portable", .dynamic = {{{{totals, 0}}, 2, 3}, {{{totals, 1}, {angles, 0}}, 4, 12, 4}}});
}

void load_ledger() {
  require_x86();
  const sn::ExportedFunction function(argument);
  int calls = 100;
  for (const int rows : {2, 3}) {
    for (const int columns : {4, 8, 12}) {
      std::vector<float> totals(std::size_t{1} * rows * columns, 1), angles(columns);
      angles.back() = 1e30F;
      const auto results =
          function(sn::borrow(totals.data(), {rows, columns}), sn::borrow(angles.data(), {columns}));
      require(totals.front() == 1 && std::abs(totals.back() - 1 - std::sin(1e30F)) < 1e-6,
              "a write went wrong");
      require(results.size() == 5 && results[0].item<int>() == ++calls &&
                  results[1].data<float>() == &totals[columns] && *results[2].data<float>() == 2e30F &&
                  results[2].strides()[0] == -1 && results[4].size() == 0,
              "a result went wrong");
      require_no_compiler();
      require(results[3].item<int>() == columns, "a number went wrong");
    }
  }
}

void load_layer() {
  require_x86();
  const sn::ExportedFunction function(argument, {.kernels = {sn::CustomKernel(test::polynomial())}});
  require(function.signature() == "(float32 [n0, 24], a number of float64), n0 from 11 to 30 for portable",
          "the fixture has another signature");
  for (int rows = 11; rows <= 30; ++rows) require_right(function, rows);
  require_no_compiler();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) argument = argv[2];
  guest::run_case(
      argc, argv,
      {{"write-cpu", [] { write({}); }},
       {"write-cuda", [] { write(sn::Device::cuda()); }},
       {"cpu", [] { load_fifty({}, "write-cpu"); }},
       {"cuda", [] { load_fifty(sn::Device::cuda(), "write-cuda"); }},
       {"write-layer",
        [] { test::export_layer(argument, sn::CustomKernel(test::polynomial()), "portable", 11, 30); }},
       {"write-products", [] { write_products(""); }},
       {"write-hopper", [] { write_products("sm_90"); }},
       {"products", [] { load_products(written_by("write-products", sn::testing::TemporaryFolder())); }},
       {"hopper",
        [] {
          load_products_fixture();
          load_products(argument);
        }},
       {"write-ledger", write_ledger},
       {"layer", load_layer},
       {"ledger", load_ledger}});
}
