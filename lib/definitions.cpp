#include "lib/definitions.hpp"

#include "ir/dtype.hpp"

#include <sinter/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace sinter::lib {
namespace {

// A GPU kernel takes some 500 words, and on a CPU each axis of a tensor is one.
constexpr std::size_t max_parameters = 256;

void check_identifier(std::string_view owner, std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto may_occur = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (name.empty() || is_digit(name.front()) || !std::ranges::all_of(name, may_occur) ||
      name.starts_with("sinter_"))
    throw ValueError(
        fmt::format("{}: a name must be a C++ identifier that does not start with sinter_, but one is \"{}\"",
                    owner, name));
}

void check_count(std::string_view owner, std::size_t parameters) {
  if (parameters > max_parameters)
    throw ValueError(
        fmt::format("{}: there may be {} parameters, but there are {}", owner, max_parameters, parameters));
}

void check_number_type(std::string_view owner, DType dtype) {
  ir::check_dtype(owner, dtype);
  if (ir::is_narrow_float(dtype))
    throw DTypeError(
        fmt::format("{}: numbers are not passed as {}; declare float32", owner, to_string(dtype)));
}

class KernelChecker {
 public:
  explicit KernelChecker(const KernelDefinition& definition)
      : definition_(definition), owner_(definition.name) {}

  void run() {
    check_identifier("CustomKernel", owner_);
    check_count(owner_, definition_.parameters.size());
    for (const auto& parameter : definition_.parameters)
      std::visit([this](const auto& p) { declare(p); }, parameter);
    for (const auto& parameter : definition_.parameters)
      if (const auto* output = std::get_if<param::Output>(&parameter)) check(*output);
    require(writes_, "it has no output and updates nothing, so it would never run");
    require(definition_.cpu || !definition_.cuda.empty(),
            "it needs CUDA source, a function for the CPU, or both");
    require(definition_.cuda.empty() || definition_.launch, "CUDA source needs a launch");
    check_configurations();
  }

 private:
  void require(bool holds, std::string_view why) const {
    if (!holds) throw ValueError(fmt::format("{}: {}", owner_, why));
  }

  void add_name(const std::string& name) {
    check_identifier(owner_, name);
    require(names_.insert(name).second, fmt::format("the name {} is given twice", name));
  }

  template <class Parameter>
  void declare(const Parameter& parameter) {
    add_name(parameter.name);
    writes_ |= detail::OneOf<Parameter, param::Update, param::Output>;
    if constexpr (detail::OneOf<Parameter, param::Input, param::Update>) tensors_.insert(parameter.name);
    if constexpr (std::same_as<Parameter, param::Scalar>) {
      check_number_type(owner_, parameter.dtype);
    } else if constexpr (!std::same_as<Parameter, param::Constant>) {
      if (parameter.dtype) ir::check_dtype(owner_, *parameter.dtype);
    }
  }

  void check(const param::Output& output) const {
    require(
        output.like.empty() ? output.dtype && output.shape : tensors_.contains(output.like),
        fmt::format("output {} needs a dtype and a shape, or to be like an input or an update", output.name));
  }

  void check_configurations() {
    if (definition_.configurations.empty()) return;
    const auto names = std::views::keys(definition_.configurations.front());
    for (const std::string& name : names) add_name(name);
    for (const auto& configuration : definition_.configurations)
      require(std::ranges::equal(std::views::keys(configuration), names),
              "all configurations must name the same constants");
  }

  const KernelDefinition& definition_;
  std::string_view owner_;
  std::set<std::string_view> names_;
  std::set<std::string_view> tensors_;  // that the caller gives
  bool writes_ = false;
};

}  // namespace

void check_definition(const KernelDefinition& definition) { KernelChecker(definition).run(); }

void check_definition(const ScalarDefinition& definition) {
  check_identifier("ScalarFunction", definition.name);
  check_count(definition.name, definition.parameters.size());
  for (const DType dtype : definition.parameters) check_number_type(definition.name, dtype);
  check_number_type(definition.name, definition.result);
  if (definition.parameters.empty() || definition.cuda.empty() || !definition.elsewhere)
    throw ValueError(definition.name + ": it needs parameters, CUDA source, and an expression for elsewhere");
}

}  // namespace sinter::lib
