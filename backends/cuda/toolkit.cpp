#include "backends/cuda/toolkit.hpp"

#include "backends/cuda/driver.hpp"

#include <sinter/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

namespace sinter::cuda {

namespace {

// What the driver can run comes first. With no driver, kernels are only compiled.
std::array<int, 2> generations() {
  int version = 13'000;
  try {
    driver().cuDriverGetVersion(&version);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
  }
  return version >= 13'000 ? std::array{13, 12} : std::array{12, 13};
}

}  // namespace

ToolkitLibrary::ToolkitLibrary(std::string name, std::string_view need) : name_(std::move(name)) {
  const auto open = [&](const char* folder, int generation, int flags) {
    if (handle_ != nullptr) return;
    handle_ = dlopen(fmt::format("{}lib{}.so.{}", folder, name_, generation).c_str(),
                     RTLD_NOW | RTLD_LOCAL | flags);
  };
  // One that the host has loaded suits its GPU, and takes no more memory.
  for (const int generation : generations()) open("", generation, RTLD_NOLOAD);
  for (const int generation : generations())
    for (const char* folder : {"", "/usr/local/cuda/lib64/", "/opt/cuda/lib64/"}) open(folder, generation, 0);
  if (handle_ != nullptr) return;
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
