#include "python/binding/binding.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace sinter::python {
namespace {

using Integers = std::vector<std::int64_t>;
using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);
using Reduction = Tensor (*)(const Tensor&, const Axes&, const ReduceOptions&);
using Scan = Tensor (*)(const Tensor&, std::optional<Integer>, const ScanOptions&);
using Rows = Tensor (*)(const Tensor&, const Axes&);

template <class Function>
using Table = std::initializer_list<std::pair<const char*, Function>>;

void bind_types(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (int number = 0; number <= static_cast<int>(DType::float8_e5m2); ++number) {
    const auto dtype = static_cast<DType>(number);
    dtypes.value(std::string(to_string(dtype)).c_str(), dtype);
  }
  nb::enum_<Combine>(module, "Combine")
      .value("set", Combine::set)
      .value("add", Combine::add)
      .value("multiply", Combine::multiply)
      .value("mean", Combine::mean)
      .value("min", Combine::min)
      .value("max", Combine::max);
  nb::class_<Device>(module, "Device")
      .def_prop_ro("is_cpu", [](Device device) { return device == Device::cpu(); })
      .def_static("cpu", [] { return Device::cpu(); })
      .def_static("cuda", [](int ordinal) { return Device::cuda(ordinal); });
}

void bind_class(nb::module_& module) {
  nb::class_<Tensor> tensor(module, "Tensor");
  tensor.def(nb::init_implicit<bool>())
      .def(nb::init_implicit<std::int64_t>())
      .def(nb::init_implicit<double>())
      .def_prop_ro("shape", [](const Tensor& x) {
    return Integers(x.shape().begin(), x.shape().end()); })
      .def_prop_ro("ndim", &Tensor::ndim)
      .def_prop_ro("size", &Tensor::size)
      .def_prop_ro("dtype", &Tensor::dtype)
      .def("__bool__", [](const Tensor&) -> bool {
    throw nb::type_error("a traced tensor has no value"); })
      .def("__neg__", Unary{operator-})
      .def("__invert__", Unary{operator~});
  for (const auto& [name, function] : Table<Binary>{{"eq", operator==}, {"ne", operator!=}, {"lt", operator<},
                                                    {"le", operator<=}, {"gt", operator>}, {"ge", operator>=}})
    tensor.def(("__" + std::string(name) + "__").c_str(), function, nb::is_operator());
  for (const auto& [name, function] : Table<Binary>{{"add", operator+}, {"sub", operator-}, {"mul", operator*}, {"truediv", operator/},
           {"floordiv", floor_divide}, {"mod", remainder}, {"pow", pow}, {"and", operator&}, {"or", operator|}, {"xor", operator^},
           {"lshift", operator<<}, {"rshift", operator>>}}) {
    tensor.def(("__" + std::string(name) + "__").c_str(), function, nb::is_operator());
    tensor.def(("__r" + std::string(name) + "__").c_str(),
               [forward = function](const Tensor& b, const Tensor& a) { return forward(a, b); },
               nb::is_operator());
  }
}

#define SINTER_NAMED(function) {#function, function}

void bind_elementwise(nb::module_& module) {
  for (const auto& [name, function] : Table<Unary>{
           SINTER_NAMED(abs),         SINTER_NAMED(sign),  SINTER_NAMED(signbit), SINTER_NAMED(floor),
           SINTER_NAMED(ceil),        SINTER_NAMED(round), SINTER_NAMED(trunc),   SINTER_NAMED(sqrt),
           SINTER_NAMED(rsqrt),       SINTER_NAMED(exp),   SINTER_NAMED(exp2),    SINTER_NAMED(expm1),
           SINTER_NAMED(log),         SINTER_NAMED(log2),  SINTER_NAMED(log1p),   SINTER_NAMED(sin),
           SINTER_NAMED(cos),         SINTER_NAMED(tan),   SINTER_NAMED(asin),    SINTER_NAMED(acos),
           SINTER_NAMED(atan),        SINTER_NAMED(sinh),  SINTER_NAMED(cosh),    SINTER_NAMED(tanh),
           SINTER_NAMED(erf),         SINTER_NAMED(isnan), SINTER_NAMED(isinf),   SINTER_NAMED(isfinite),
           SINTER_NAMED(logical_not), SINTER_NAMED(relu),  SINTER_NAMED(sigmoid), SINTER_NAMED(silu)})
    module.def(name, function);
  for (const auto& [name, function] : Table<Binary>{
           SINTER_NAMED(trunc_divide), SINTER_NAMED(fmod), SINTER_NAMED(logical_and),
           SINTER_NAMED(logical_or), SINTER_NAMED(logical_xor), SINTER_NAMED(copysign), SINTER_NAMED(minimum),
           SINTER_NAMED(maximum), SINTER_NAMED(atan2), SINTER_NAMED(logaddexp)})
    module.def(name, function);
  module.def("clip", clip, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("where", where);
  module.def("astype", astype);
  module.def("bitcast", bitcast);
  module.def("gelu", [](const Tensor& x, bool by_tanh) {
    return gelu(x, {by_tanh ? Approximation::tanh : Approximation::none});
  });
}

void bind_reductions(nb::module_& module) {
  for (const auto& [name, function] :
       Table<Reduction>{SINTER_NAMED(sum), SINTER_NAMED(prod), SINTER_NAMED(mean), SINTER_NAMED(logsumexp),
                        SINTER_NAMED(min), SINTER_NAMED(max), SINTER_NAMED(argmin), SINTER_NAMED(argmax),
                        SINTER_NAMED(any), SINTER_NAMED(all)})
    module.def(
        name,
        [reduce = function](const Tensor& x, const Integers& axes, bool keep, std::optional<DType> dtype) {
          return reduce(x, axes, {keep, dtype});
        },
        nb::arg(), nb::arg(), nb::arg() = false, nb::arg() = nb::none());
  module.def("var", [](const Tensor& x, const Integers& axes, double ddof, bool keep) {
    return var(x, axes, {ddof, keep});
  });
  for (const auto& [name, function] :
       Table<Scan>{SINTER_NAMED(cumsum), SINTER_NAMED(cumprod), SINTER_NAMED(cummax), SINTER_NAMED(cummin),
                   SINTER_NAMED(logcumsumexp)})
    module.def(
        name,
        [scan = function](const Tensor& x, std::int64_t axis, std::optional<DType> dtype) {
          return scan(x, axis, {dtype});
        },
        nb::arg(), nb::arg(), nb::arg() = nb::none());
}

void bind_views(nb::module_& module) {
  for (const auto& [name, function] :
       Table<Rows>{SINTER_NAMED(transpose), SINTER_NAMED(flip), SINTER_NAMED(squeeze),
                   SINTER_NAMED(expand_dims), SINTER_NAMED(softmax), SINTER_NAMED(log_softmax)})
    module.def(name, [along = function](const Tensor& x, const Integers& axes) { return along(x, axes); });
  module.def("reshape", [](const Tensor& x, const Integers& shape) { return reshape(x, shape); });
  module.def("broadcast_to", [](const Tensor& x, const Integers& shape) { return broadcast_to(x, shape); });
  module.def("tile", [](const Tensor& x, const Integers& repeats) { return tile(x, repeats); });
  module.def(
      "slice",
      [](const Tensor& x, std::int64_t axis, std::optional<std::int64_t> start,
         std::optional<std::int64_t> stop, std::int64_t step) { return slice(x, axis, start, stop, step); },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg() = 1);
  module.def("concat",
             [](const std::vector<Tensor>& pieces, std::int64_t axis) { return concat(pieces, axis); });
  module.def("pad", [](const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& ends,
                       const Tensor& value) {
    std::vector<PadWidth> widths;
    for (const auto& [before, after] : ends) widths.push_back({before, after});
    return pad(x, widths, value);
  });
}

#undef SINTER_NAMED

void bind_indexing(nb::module_& module) {
  module.def(
      "index",
      [](const Tensor& x, const IndexList& indices, bool wrap) { return index(x, indices, {.wrap = wrap}); },
      nb::arg(), nb::arg(), nb::arg("wrap"));
  module.def(
      "take",
      [](const Tensor& x, const Tensor& indices, std::int64_t axis, bool wrap) {
        return take(x, indices, axis, {.wrap = wrap});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg("wrap"));
  module.def(
      "take_along_axis",
      [](const Tensor& x, const Tensor& indices, std::int64_t axis, bool wrap) {
        return take_along_axis(x, indices, axis, {.wrap = wrap});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg("wrap"));
  module.def(
      "index_put",
      [](const Tensor& base, const IndexList& indices, const Tensor& values, Combine combine,
         bool include_self, bool wrap) {
        return index_put(base, indices, values,
                         {.combine = combine, .include_self = include_self, .wrap = wrap});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg("include_self"), nb::arg("wrap"));
  module.def(
      "put_along_axis",
      [](const Tensor& base, const Tensor& indices, const Tensor& values, std::int64_t axis, Combine combine,
         bool include_self, bool wrap) {
        return put_along_axis(base, indices, values, axis,
                              {.combine = combine, .include_self = include_self, .wrap = wrap});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg("include_self"), nb::arg("wrap"));
}

}  // namespace

void bind_tensors(nb::module_& module) {
  bind_types(module);
  bind_class(module);
  bind_elementwise(module);
  bind_reductions(module);
  bind_views(module);
  bind_indexing(module);
  module.def(
      "matmul",
      [](const Tensor& a, const Tensor& b, std::optional<DType> dtype) { return matmul(a, b, {dtype}); },
      nb::arg(), nb::arg(), nb::arg() = nb::none());
  module.def("scaled_matmul",
             [](const Tensor& a, const Tensor& a_scale, const Tensor& b, const Tensor& b_scale) {
               return scaled_matmul({a, a_scale}, {b, b_scale});
             });
  module.def("full", [](const Integers& shape, const Tensor& value, DType dtype, Device device) {
    return full(shape, value, dtype, device);
  });
  module.def("arange", [](std::int64_t count, Device device) { return arange(count, DType::int64, device); });
  module.def("assign", assign);
}

}  // namespace sinter::python
