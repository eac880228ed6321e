#include "backends/cuda/compiler.hpp"

#include "backends/cuda/toolkit.hpp"
#include "ir/support.hpp"
#include "jit/build_id.hpp"
#include "jit/log.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>
#include <pthread.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

namespace sinter::cuda {
namespace {

#define SINTER_NVRTC_FUNCTIONS(X) \
  X(nvrtcCompileProgram)          \
  X(nvrtcCreateProgram)           \
  X(nvrtcDestroyProgram)          \
  X(nvrtcGetCUBIN)                \
  X(nvrtcGetCUBINSize)            \
  X(nvrtcGetErrorString)          \
  X(nvrtcGetNumSupportedArchs)    \
  X(nvrtcGetPTX)                  \
  X(nvrtcGetPTXSize)              \
  X(nvrtcGetProgramLog)           \
  X(nvrtcGetProgramLogSize)       \
  X(nvrtcGetSupportedArchs)       \
  X(nvrtcVersion)

struct Nvrtc {
  ToolkitLibrary file{"nvrtc", "compiling kernels needs NVRTC"};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared
#define SINTER_MEMBER(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(file.find(#name));
  SINTER_NVRTC_FUNCTIONS(SINTER_MEMBER)
#undef SINTER_MEMBER

  int major = 0;
  int minor = 0;
  std::vector<int> architectures;
  std::string build_id = runtime::build_id_at(reinterpret_cast<const void*>(nvrtcVersion));

  Nvrtc() {
    check(nvrtcVersion(&major, &minor));
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    architectures.resize(count);
    check(nvrtcGetSupportedArchs(architectures.data()));
    open_builtins();
    runtime::log(LogLevel::info, "opened NVRTC {}.{}", major, minor);
  }

  std::filesystem::path folder() const {
    Dl_info found{};
    if (dladdr(reinterpret_cast<void*>(nvrtcVersion), &found) == 0) return {};
    return std::filesystem::path(found.dli_fname).parent_path();
  }

  // NVRTC opens these by their bare name, which fails off the library path unless they are open already.
  void open_builtins() const {
    dlopen((folder() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(),
           RTLD_NOW | RTLD_LOCAL);
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) internal_error(fmt::format("NVRTC failed: {}", nvrtcGetErrorString(result)));
  }
};

const Nvrtc& nvrtc() {
  static const auto* const instance = new Nvrtc;
  return *instance;
}

std::vector<std::string> options_for(const Authorship& authorship) {
  const std::pair version{nvrtc().major, nvrtc().minor};
  std::vector<std::string> options{"--device-as-default-execution-space", "--disable-warnings",
                                   // Or else each compile changes the stack limit of the whole process.
                                   "--modify-stack-limit=false"};
  // NVRTC's own cache starts the driver and writes files.
  if (version >= std::pair{12, 9}) options.emplace_back("--no-cache");
  if (authorship.host == Authorship::Host::all) {
    options.insert(options.end(), authorship.options.begin(), authorship.options.end());
    // As NVIDIA, its wheels for CUDA 12, and Debian lay the toolkit out.
    for (const char* folder :
         {"../include", "../include/cccl", "../../cuda_runtime/include", "../../include"})
      options.push_back("-I" + (nvrtc().folder() / folder).string());
    return options;
  }
  options.insert(options.end(), {"--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"});
  if (version >= std::pair{12, 4}) options.emplace_back("--minimal");
  return options;
}

// One of the things that a compiled program holds.
std::string read(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                 nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  nvrtc().check(get_size(program, &size));
  std::string bytes(size, '\0');
  nvrtc().check(get(program, bytes.data()));
  return bytes;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

struct DestroyProgram {
  void operator()(nvrtcProgram program) const { nvrtc().nvrtcDestroyProgram(&program); }
};
using Program = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram>;

// NVRTC recurses along a kernel's chains of values, further than the calling thread's stack may reach.
void run_on_large_stack(std::function<void()> task) {
  constexpr std::size_t stack_bytes = std::size_t{64} << 20;
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw DeviceError("cuda: cannot start a thread for NVRTC: " + std::generic_category().message(error));
  }
  pthread_join(thread, nullptr);
}

// The "sm" kind of architecture gives machine code, and the "compute" kind stops at PTX.
Program compile(const std::string& source, std::string_view kind, int architecture,
                const Authorship& authorship) {
  require_compiler_support(architecture);
  const Nvrtc& api = nvrtc();
  nvrtcProgram created = nullptr;
  api.check(api.nvrtcCreateProgram(&created, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  Program program(created);

  std::vector<std::string> texts = options_for(authorship);
  // Hopper's tensor cores need its own variant, and a binary is only ever run on the architecture it is for.
  texts.push_back(
      fmt::format("--gpu-architecture={}_{}{}", kind, architecture, architecture == 90 ? "a" : ""));
  std::vector<const char*> options;
  std::ranges::transform(texts, std::back_inserter(options),
                         [](const std::string& text) { return text.c_str(); });
  nvrtcResult result = NVRTC_SUCCESS;
  run_on_large_stack(
      [&] { result = api.nvrtcCompileProgram(created, static_cast<int>(options.size()), options.data()); });
  if (result == NVRTC_SUCCESS) return program;
  const std::string failure = fmt::format(
      "NVRTC could not compile a kernel for sm_{} ({}):\n{}", architecture, api.nvrtcGetErrorString(result),
      without_terminator(read(created, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)));
  if (authorship.host != Authorship::Host::none) throw CompileError(failure);
  internal_error(failure);
}

}  // namespace

int compiler_generation() { return nvrtc().major; }

std::string compiler_build() {
  const Nvrtc& api = nvrtc();
  return fmt::format("{}.{} {}", api.major, api.minor, api.build_id);
}

void require_compiler_support(int architecture) {
  const Nvrtc& api = nvrtc();
  if (std::ranges::find(api.architectures, architecture) != api.architectures.end()) return;
  throw DeviceError(fmt::format("cuda: NVRTC {}.{} cannot compile for sm_{}; it supports sm_{}", api.major,
                                api.minor, architecture, fmt::join(api.architectures, ", sm_")));
}

std::string compile_to_cubin(const std::string& source, int architecture, const Authorship& authorship) {
  const Program program = compile(source, "sm", architecture, authorship);
  return read(program.get(), nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN);
}

std::string compile_to_ptx(const std::string& source, int architecture, const Authorship& authorship) {
  const Program program = compile(source, "compute", architecture, authorship);
  return without_terminator(read(program.get(), nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX));
}

}  // namespace sinter::cuda
