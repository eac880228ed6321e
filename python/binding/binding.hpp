// The parts of the module sinter._core.
#pragma once

#include <nanobind/nanobind.h>
#include <sinter/sinter.hpp>

namespace sinter::python {

namespace nb = nanobind;

// Lazy tensors and their operators, from which Python builds a graph while a function is traced.
void bind_tensors(nb::module_& module);
// Traced functions that run on PyTorch's tensors.
void bind_functions(nb::module_& module);

struct ContextKey {
  std::uintptr_t stream;
  int threads;
  bool autotune, allow_tf32;

  friend auto operator<=>(const ContextKey&, const ContextKey&) = default;
};

// One for each key, with PyTorch's threads and GPU memory. It needs the GIL.
const Context& context_for(const ContextKey& key);

}  // namespace sinter::python
