// Calling a custom kernel: which argument is which parameter, and whether it suits it.
#include "lib/custom_kernel.hpp"

#include "lib/definitions.hpp"
#include "lib/host_call.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"
#include "lib/trace.hpp"
#include "lib/writes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace sinter {
namespace {

using detail::CustomKernelImpl;
using ir::Binding;
using Kind = Binding::Kind;
using Arguments = CustomKernelImpl::Arguments;

bool is_given_by_caller(const decltype(KernelDefinition::parameters)::value_type& parameter) {
  const auto* scalar = std::get_if<param::Scalar>(&parameter);
  return scalar != nullptr ? !scalar->value : !std::holds_alternative<param::Output>(parameter);
}

// A number keeps its dtype unless it is known now, so that it need not be computed on the device.
Tensor as_scalar(const std::string& label, const Tensor& x, DType dtype) {
  lib::check_tensor(label, x);
  if (x.ndim() > 0)
    throw ShapeError(fmt::format("{}: must be a number, but has shape {}", label, to_string(x.shape())));
  if (ir::category_of(x.dtype()) > ir::category_of(dtype))
    throw DTypeError(fmt::format("{}: must be {}, but is {}", label, to_string(dtype), to_string(x.dtype())));
  if (lib::literal_of(x)) return lib::convert(lib::fit(label, x, dtype), dtype);
  return ir::is_narrow_float(x.dtype()) ? lib::cast(label, x, DType::float32) : x;
}

ir::Scalar known_number(const std::string& label, const Tensor& x) {
  lib::check_tensor(label, x);
  const std::optional<ir::Scalar> value = lib::literal_of(x);
  if (!value) throw ValueError(label + ": must be a plain number, rather than a tensor or a traced value");
  return *value;
}

class Binder {
 public:
  Binder(const CustomKernelImpl& kernel, const Arguments& given) : definition_(*kernel.definition) {
    call.definition = kernel.definition;
    call.id = kernel.id;
    call.scalar_of = [&definition = definition_](std::size_t k, const KernelArguments& sizes) {
      const auto& scalar = std::get<param::Scalar>(definition.parameters[k]);
      const std::string label = fmt::format("{}, the value of {}", definition.name, scalar.name);
      return known_number(label, as_scalar(label, scalar.value(sizes), scalar.dtype));
    };
    check_count(given.size());
    auto next = given.begin();
    for (const auto& parameter : definition_.parameters) {
      std::optional<Tensor>& argument =
          arguments.emplace_back(is_given_by_caller(parameter) ? *next++ : std::nullopt);
      std::visit([&](const auto& each) { call.bindings.push_back(bind(each, argument)); }, parameter);
    }
    for (std::size_t k = 0; k < arguments.size(); ++k)
      if (const auto* output = std::get_if<param::Output>(&definition_.parameters[k]))
        describe(*output, call.bindings[k]);
    if (definition_.check) definition_.check(detail::CustomAccess::arguments(call));
  }

  ir::HostCall call;
  Arguments arguments;  // for each parameter

 private:
  std::string label(const std::string& name) const {
    return fmt::format("{}, argument {}", definition_.name, name);
  }

  void check_count(std::size_t count) const {
    std::vector<std::string_view> names;
    for (const auto& parameter : definition_.parameters)
      if (is_given_by_caller(parameter))
        names.push_back(
            std::visit([](const auto& each) -> std::string_view { return each.name; }, parameter));
    if (names.size() != count)
      throw ValueError(fmt::format("{}: takes {} arguments ({}), but was given {}", definition_.name,
                                   names.size(), fmt::join(names, ", "), count));
  }

  const Tensor& present(const std::string& name, const std::optional<Tensor>& argument) const {
    if (!argument) throw ValueError(label(name) + ": is not optional, so it cannot be absent");
    return *argument;
  }

  template <detail::OneOf<param::Input, param::Update> Parameter>
  Binding bind(const Parameter& parameter, std::optional<Tensor>& argument) const {
    if (!argument && parameter.optional) return {parameter.name, Kind::absent, parameter.dtype};
    constexpr bool is_update = std::same_as<Parameter, param::Update>;
    const std::string name = label(parameter.name);
    const Tensor x = lib::ordinary(name, present(parameter.name, argument));
    if (is_update) lib::check_target(name, lib::impl_of(name, x));
    if (parameter.dtype && parameter.dtype != x.dtype())
      throw DTypeError(fmt::format("{}: must be {}, but is {} {}", name, to_string(*parameter.dtype),
                                   to_string(x.dtype()), to_string(x.shape())));
    argument = x;
    return {parameter.name, is_update ? Kind::update : Kind::input, x.dtype(), x.shape()};
  }

  // Its shape is not known until the rest are bound.
  static Binding bind(const param::Output& parameter, std::optional<Tensor>& /*argument*/) {
    return {parameter.name, Kind::absent};
  }

  Binding bind(const param::Scalar& parameter, std::optional<Tensor>& argument) const {
    if (!parameter.value)
      argument = as_scalar(label(parameter.name), present(parameter.name, argument), parameter.dtype);
    return {parameter.name, Kind::scalar, parameter.dtype};
  }

  Binding bind(const param::Constant& parameter, std::optional<Tensor>& argument) const {
    const ir::Scalar value = known_number(label(parameter.name), present(parameter.name, argument));
    if (ir::is_float(value.dtype) && !std::isfinite(value.as_float()))
      throw ValueError(fmt::format("{}: must be finite, but is {}", label(parameter.name), to_string(value)));
    argument.reset();
    return {.name = parameter.name, .kind = Kind::constant, .constant = value};
  }

  void describe(const param::Output& output, Binding& binding) const {
    const KernelArguments known = detail::CustomAccess::arguments(call);
    binding.dtype = output.dtype ? *output.dtype : known.dtype(output.like);
    binding.shape = output.shape ? output.shape(known) : known.shape(output.like);
    lib::check_shape(fmt::format("{}, output {}", definition_.name, output.name), binding.shape);
    binding.kind = Kind::output;
  }

  const KernelDefinition& definition_;
};

// Calls `visit` with each argument that is a constant.
template <class Visit>
void for_each_constant(const KernelDefinition& definition, Arguments& arguments, Visit visit) {
  auto argument = arguments.begin();
  for (const auto& parameter : definition.parameters) {
    if (std::holds_alternative<param::Constant>(parameter)) visit(*argument);
    if (is_given_by_caller(parameter)) ++argument;
  }
}

}  // namespace

CustomKernel::CustomKernel(KernelDefinition definition) {
  lib::check_definition(definition);
  auto impl = std::make_shared<CustomKernelImpl>(CustomKernelImpl{
      std::make_shared<const KernelDefinition>(std::move(definition)), ir::new_definition_id()});
  impl->traced = [&kernel = *impl](Arguments arguments,
                                   const std::vector<std::pair<DType, std::uint64_t>>& constants) {
    auto next = constants.begin();
    for_each_constant(*kernel.definition, arguments, [&](std::optional<Tensor>& argument) {
      argument = lib::literal(std::make_from_tuple<ir::Scalar>(*next++));
    });
    Binder bound(kernel, arguments);
    return lib::call_kernel(std::move(bound.call), std::move(bound.arguments));
  };
  impl_ = std::move(impl);
}

const KernelDefinition& CustomKernel::definition() const {
  if (!impl_) throw ValueError("CustomKernel: it holds nothing, as it was moved from");
  return *impl_->definition;
}

std::vector<Tensor> CustomKernel::operator()(const Arguments& arguments) const {
  const KernelDefinition& own = definition();
  Binder bound(*impl_, arguments);
  if (lib::Trace::current() != nullptr ||
      std::ranges::count(bound.call.bindings, Kind::update, &Binding::kind) == 0)
    return lib::call_kernel(std::move(bound.call), std::move(bound.arguments));

  Arguments others = arguments;
  std::vector<std::pair<DType, std::uint64_t>> constants;
  for_each_constant(own, others, [&](std::optional<Tensor>& argument) {
    const ir::Scalar value = known_number(own.name, std::exchange(argument, std::nullopt).value());
    constants.emplace_back(value.dtype, value.bits);
  });
  return impl_->traced(others, constants);
}

}  // namespace sinter
