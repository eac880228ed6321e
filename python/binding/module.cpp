#include "python/binding/binding.hpp"

namespace nb = nanobind;

NB_MODULE(_core, module) {
  // Compiled graphs outlive the interpreter, in PyTorch's caches.
  nb::set_leak_warnings(false);

  const nb::exception<sinter::Error> error(module, "Error", PyExc_RuntimeError);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const sinter::IndexError& bad_index) {
      PyErr_SetString(PyExc_IndexError, bad_index.what());
    } catch (const sinter::MemoryError& no_room) {
      PyErr_SetString(PyExc_MemoryError, no_room.what());
    }
  });

  sinter::python::bind_tensors(module);
  sinter::python::bind_functions(module);

  nb::class_<sinter::Stats>(module, "Stats")
      .def_ro("compiles", &sinter::Stats::compiles)
      .def_ro("launches", &sinter::Stats::launches)
      .def_ro("plans", &sinter::Stats::plans);
  module.def("stats", &sinter::stats);
  module.def("finish_preparing", &sinter::finish_preparing, nb::call_guard<nb::gil_scoped_release>());
}
