#include "backends/cuda/toolkit.hpp"

#include <sinter/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

namespace sinter::cuda {

ToolkitLibrary::ToolkitLibrary(std::string name, std::string_view need) : name_(std::move(name)) {
  for (const char* folder : {"", "/usr/local/cuda/lib64/", "/opt/cuda/lib64/"}) {
    for (const int generation : {13, 12}) {
      handle_ =
          dlopen(fmt::format("{}lib{}.so.{}", folder, name_, generation).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
    }
  }
  throw DeviceError(
      fmt::format("cuda: {0}, but neither lib{1}.so.13 nor lib{1}.so.12 can be loaded from the library path, "
                  "/usr/local/cuda/lib64 or /opt/cuda/lib64",
                  need, name_));
}

void* ToolkitLibrary::find(const char* function) const {
  void* const address = dlsym(handle_, function);
  if (address == nullptr) throw DeviceError(fmt::format("cuda: lib{} does not provide {}", name_, function));
  return address;
}

}  // namespace sinter::cuda
