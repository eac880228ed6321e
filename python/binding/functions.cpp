#include "python/binding/binding.hpp"

#include <nanobind/stl/vector.h>

#include <bit>
#include <chrono>

namespace sinter::python {
namespace {

using Tensors = std::vector<Tensor>;
using Sizes = std::vector<std::int64_t>;

Dims dims_of(nb::handle sequence) {
  Dims dims;
  for (const nb::handle item : nb::borrow<nb::tuple>(sequence)) dims.push_back(nb::cast<std::int64_t>(item));
  return dims;
}

// Reads PyTorch's tensors through Python, so that one build serves every version of it.
class Borrower {
 public:
  Tensor operator()(nb::handle object, DType dtype, Device device) const {
    if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr())) return nb::cast<Tensor>(object);
    auto* const data = std::bit_cast<void*>(nb::cast<std::uintptr_t>(object.attr(data_ptr_)()));
    return borrow(data, dtype, dims_of(nb::getattr(object, shape_)), dims_of(object.attr(stride_)()),
                  {.device = device});
  }

 private:
  static nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

  nb::object data_ptr_ = interned("data_ptr"), shape_ = interned("shape"), stride_ = interned("stride");
};

bool has_failed(const std::shared_future<void>& future) try {
  if (future.wait_for(std::chrono::seconds(0)) == std::future_status::ready) future.get();
  return false;
} catch (...) {
  return true;
}

class TorchFunction {
 public:
  TorchFunction(nb::callable body, std::vector<DType> dtypes, Device device, bool autotune, bool background)
      : function_([body = std::move(body)](const Sizes& sizes, const Tensors& tensors) {
          const nb::gil_scoped_acquire gil;
          body(sizes, tensors);
        }),
        dtypes_(std::move(dtypes)),
        device_(device),
        autotune_(autotune),
        background_(background) {}

  // Gives false if nothing has run, since the kernels are being compiled in the background.
  bool call(const Sizes& sizes, const nb::list& arguments, std::uintptr_t stream, int threads,
            bool allow_tf32) const {
    const Context& context = context_for({stream, threads, autotune_, allow_tf32});
    const ContextScope scope(context);
    const Tensors tensors = borrowed(arguments);
    const nb::gil_scoped_release unlocked;
    context.check();
    // After a failure the call compiles for itself, so that the error is raised.
    if (background_ && !function_.is_ready(sizes, tensors) && !has_failed(function_.prepare(sizes, tensors)))
      return false;
    function_(sizes, tensors);
    return true;
  }

 private:
  Tensors borrowed(const nb::list& arguments) const {
    Tensors tensors;
    tensors.reserve(dtypes_.size());
    for (const nb::handle argument : arguments)
      tensors.push_back(borrower_(argument, dtypes_.at(tensors.size()), device_));
    return tensors;
  }

  Function<void(Sizes, Tensors)> function_;
  std::vector<DType> dtypes_;
  Device device_;
  bool autotune_;
  bool background_;
  Borrower borrower_;
};

}  // namespace

void bind_functions(nb::module_& module) {
  nb::class_<TorchFunction>(module, "Function")
      .def(nb::init<nb::callable, std::vector<DType>, Device, bool, bool>())
      .def("__call__", &TorchFunction::call);
}

}  // namespace sinter::python
