// A library of the CUDA toolkit, opened at run time and never closed.
#pragma once

#include <string>
#include <string_view>

namespace sinter::cuda {

class ToolkitLibrary {
 public:
  // "nvrtc" stands for libnvrtc.so.13 or 12. Throws DeviceError, stating the need, if there is neither.
  ToolkitLibrary(std::string name, std::string_view need);

  void* find(const char* function) const;

 private:
  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace sinter::cuda
