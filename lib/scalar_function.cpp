// A call of the host's scalar function has both its forms, and planning picks one for the device.
#include "ir/host_code.hpp"
#include "lib/definitions.hpp"
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>

#include <fmt/format.h>

namespace sinter {

struct detail::ScalarFunctionImpl {
  ScalarDefinition definition;
  std::shared_ptr<const ir::HostFunction> function;
};

ScalarFunction::ScalarFunction(ScalarDefinition definition) {
  lib::check_definition(definition);
  auto function = std::make_shared<const ir::HostFunction>(
      ir::HostFunction{ir::new_definition_id(), definition.name, definition.parameters, definition.cuda});
  impl_ = std::make_shared<detail::ScalarFunctionImpl>(
      detail::ScalarFunctionImpl{std::move(definition), std::move(function)});
}

Tensor ScalarFunction::operator()(const std::vector<Tensor>& operands) const {
  if (!impl_) throw ValueError("ScalarFunction: it holds nothing, as it was moved from");
  const auto& [name, parameters, result, cuda, elsewhere] = impl_->definition;
  if (operands.size() != parameters.size())
    throw ValueError(
        fmt::format("{}: takes {} operands, but was given {}", name, parameters.size(), operands.size()));

  const auto converted = [&owner = name](std::string_view what, const Tensor& x, DType dtype) {
    lib::check_tensor(owner, x);
    if (ir::category_of(x.dtype()) > ir::category_of(dtype))
      throw DTypeError(
          fmt::format("{}: {} must be {}, but is {}", owner, what, to_string(dtype), to_string(x.dtype())));
    return astype(lib::fit(owner, x, dtype), dtype);
  };
  std::vector<Tensor> arguments;
  for (std::size_t k = 0; k < operands.size(); ++k)
    arguments.push_back(converted(fmt::format("operand {}", k), operands[k], parameters[k]));
  const Shape shape = lib::common_shape(name, arguments);
  arguments.push_back(
      lib::stretch(name, converted("what `elsewhere` gives", elsewhere(arguments), result), shape));
  return lib::map(name, {.kind = ir::NodeKind::function, .dtype = result, .function = impl_->function},
                  arguments);
}

}  // namespace sinter
