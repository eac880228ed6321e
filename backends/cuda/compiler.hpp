// NVRTC, opened at run time. It needs neither a GPU nor a driver, and any number of threads may use it at
// once.
//
// An architecture is 90 for sm_90. Each function throws DeviceError if NVRTC is not installed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sinter::cuda {

// 13 for CUDA 13. A driver for an earlier one cannot load what it makes.
int compiler_generation();
// Its version, and what tells builds of one version apart.
std::string compiler_build();

// Throws DeviceError unless NVRTC can compile for the architecture.
void require_compiler_support(int architecture);

// How much of a source the host wrote. If any, a failure is a CompileError; if all, it gets the toolkit's
// headers and NVRTC's usual arithmetic.
struct Authorship {
  enum class Host : std::uint8_t { none, functions, all };

  Host host = Host::none;
  std::vector<std::string> options = {};
};

std::string compile_to_cubin(const std::string& source, int architecture, const Authorship& authorship = {});
std::string compile_to_ptx(const std::string& source, int architecture, const Authorship& authorship = {});

}  // namespace sinter::cuda
