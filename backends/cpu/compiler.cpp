#include "backends/cpu/compiler.hpp"

#include "jit/build_id.hpp"
#include "jit/log.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <array>
#include <climits>
#include <filesystem>

namespace sinter::cpu {
namespace {

namespace fs = std::filesystem;

// Of the library or program that holds this code, whatever the working directory has become.
fs::path own_folder() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  if (object == nullptr || *object->l_name == '\0') {
    std::error_code ignored;
    return fs::read_symlink("/proc/self/exe", ignored).parent_path();
  }
  std::array<char, PATH_MAX> origin{};
  dlinfo(object, RTLD_DI_ORIGIN, origin.data());
  return origin.data();
}

fs::path module_path() {
  const fs::path folder = own_folder();
  const fs::path installed = folder / SINTER_LLVM_MODULE;
  const fs::path in_build_tree = folder / "../backends/cpu/llvm" / SINTER_LLVM_MODULE;
  std::error_code ignored;
  return !fs::exists(installed, ignored) && fs::exists(in_build_tree, ignored) ? in_build_tree : installed;
}

Compiler* load_compiler() {
  const fs::path path = module_path();
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const make = module != nullptr ? dlsym(module, "sinter_make_compiler") : nullptr;
  if (make == nullptr) {
    throw DeviceError(fmt::format(
        "no back end can compile for cpu: sinter's LLVM module did not load ({}). Build sinter with "
        "-Dllvm=enabled, or choose the interpreter with Options::cpu_isa or SINTER_CPU_ISA",
        dlerror()));
  }
  runtime::log(LogLevel::info, "loaded {}", path.string());
  return reinterpret_cast<decltype(&sinter_make_compiler)>(make)();
}

}  // namespace

Compiler& compiler() {
  static Compiler* const instance = load_compiler();
  return *instance;
}

const std::string& compiler_build() {
  static const auto* const id = new std::string(runtime::build_id_of(module_path()));
  return *id;
}

}  // namespace sinter::cpu
