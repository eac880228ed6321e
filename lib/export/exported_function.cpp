// Loading and calling an exported function. Nothing here traces, plans or compiles.
#include "jit/files.hpp"
#include "jit/plan_cache.hpp"
#include "lib/bindings.hpp"
#include "lib/context_impl.hpp"
#include "lib/custom_kernel.hpp"
#include "lib/export/recipe.hpp"
#include "lib/export/signature.hpp"
#include "lib/primitives.hpp"
#include "lib/writes.hpp"

#include <fcntl.h>
#include <fmt/format.h>

namespace sinter {
namespace {

using runtime::Archive;

constexpr lib::Name name = "ExportedFunction";

std::string subject_of(const std::string& path) { return fmt::format("\"{}\"", path); }

// Another kind of file may be far too large to read.
std::string read_exported(const std::string& path) {
  const runtime::File file(path, O_RDONLY);
  runtime::check_start(file.read(0, 64), subject_of(path));
  return file.read(0, file.size());
}

bool lie_alike(const lib::TensorImpl& x, const Strides& strides) {
  if (x.strides.size() != strides.size()) return false;
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (x.shape[axis] > 1 && x.strides[axis] != strides[axis] && x.size() > 0) return false;
  return true;
}

template <class Parameter>
bool is_bound_as(const Parameter& parameter, const ir::Binding& binding) {
  using Kind = ir::Binding::Kind;
  if constexpr (std::same_as<Parameter, param::Constant>) {
    return binding.kind == Kind::constant;
  } else if constexpr (std::same_as<Parameter, param::Scalar>) {
    return binding.kind == Kind::scalar && binding.dtype == parameter.dtype;
  } else if constexpr (std::same_as<Parameter, param::Output>) {
    return binding.kind == Kind::output && (!parameter.dtype || parameter.dtype == binding.dtype);
  } else {
    const Kind kind = std::same_as<Parameter, param::Input> ? Kind::input : Kind::update;
    return (binding.kind == kind || (binding.kind == Kind::absent && parameter.optional)) &&
           (!parameter.dtype || parameter.dtype == binding.dtype);
  }
}

// The file's kernels take the parameters that this one had when it was exported, and then its configuration.
bool has_parameters(const KernelDefinition& definition, const std::vector<ir::Binding>& bindings) {
  const auto is_alike = [](const auto& parameter, const ir::Binding& binding) {
    return std::visit(
        [&](const auto& each) { return each.name == binding.name && is_bound_as(each, binding); }, parameter);
  };
  const std::size_t constants =
      definition.configurations.empty() ? 0 : definition.configurations.front().size();
  return definition.parameters.size() + constants == bindings.size() &&
         std::equal(definition.parameters.begin(), definition.parameters.end(), bindings.begin(), is_alike);
}

}  // namespace

class ExportedFunction::Impl {
 public:
  Impl(std::string_view contents, std::string subject, const LoadOptions& options)
      : subject_(std::move(subject)),
        archive_(runtime::read_archive(contents, subject_)),
        supplied_(options.kernels) {
    const runtime::Target& target = find_target(options.device);
    for (const Archive::Kernel& kernel : archive_.kernels) {
      const auto* image = std::get_if<std::string_view>(&kernel);
      kernels_.push_back(image != nullptr ? target.load(*image)
                                          : supplied(std::get<Archive::HostKernel>(kernel), target));
    }
    for (const auto& [dtype, bytes] : archive_.constants) {
      const Tensor& constant =
          constants_.emplace_back(lib::allocate({bytes.size() / ir::bytes_of(dtype)}, dtype, device_));
      lib::copy_bytes(lib::impl_of(name, constant).storage().memory(),
                      lib::host_memory(const_cast<char*>(bytes.data())), std::ssize(bytes));
    }
    // They point into the contents.
    archive_.kernels.clear();
    archive_.constants.clear();
  }

  std::string signature() const {
    return fmt::format("{} for {}", lib::signature_of(archive_), archive_.target);
  }

  std::vector<Tensor> run(const std::vector<Tensor>& arguments) {
    if (lib::Trace::current() != nullptr)
      throw TraceError("ExportedFunction: it has no graph, so it cannot be part of a jit function");
    const std::int64_t which = lib::case_of(archive_, arguments);
    const auto ready = cases_.find_or_make<Case>(std::span(&which, 1), [&] { return make_case(which); });
    const lib::Recipe& recipe = ready->recipe;

    const auto no_body = [](const Tensor*, detail::Results&) {};
    detail::Call call(no_body, arguments);
    for (const int constant : recipe.constants) call.tensors.push_back(&constants_[constant]);
    lib::Bindings bindings(call);
    check_memory(recipe, bindings);
    for (const int input : recipe.written) bindings.inputs[input]->prepare_to_write();
    bindings.announce_reads(device_, {});

    detail::ContextImpl& context = lib::current_context();
    runtime::Queue& queue = context.queue(device_);
    const std::vector<Moved> moved = prepare_words(recipe, bindings, queue);
    std::vector<runtime::Allocation> memory = ready->plan.run(queue, bindings.words, context.workers, {});
    for (const auto& [original, copy, bytes, is_written] : moved)
      if (is_written) queue.copy(original, copy.get(), bytes);
    recipe.returns.make(bindings.inputs, std::move(memory), call.results);
    return std::move(call.results.tensors);
  }

 private:
  struct Case {
    lib::Recipe recipe;
    runtime::Plan plan;
  };
  // An argument that is less aligned than the kernels assume.
  struct Moved {
    void* original;
    runtime::Allocation copy;
    std::int64_t bytes;
    bool is_written;
  };

  const runtime::Target& find_target(std::optional<Device> wanted) {
    const runtime::Target& target = lib::target_for(archive_.target, {});
    const bool is_for_gpu = target.machine().is_gpu;
    device_ = wanted.value_or(is_for_gpu ? Device::cuda() : Device::cpu());
    const std::string& present = lib::current_context().queue(device_).target().name();
    if (is_for_gpu ? present != archive_.target : device_ != Device::cpu())
      throw DeviceError(fmt::format("{} is for {}, so it cannot run on {}, which is {}", subject_,
                                    archive_.target, to_string(device_), present));
    return target;
  }

  std::shared_ptr<const runtime::Executable> supplied(const Archive::HostKernel& stored,
                                                      const runtime::Target& target) const {
    const auto name_of = [](const CustomKernel& kernel) { return kernel.definition().name; };
    if (std::ranges::count(supplied_, stored.name, name_of) > 1)
      throw ValueError("LoadOptions::kernels has several that are named " + stored.name);
    const auto found = std::ranges::find(supplied_, stored.name, name_of);
    if (found == supplied_.end() || !found->definition().cpu || device_ != Device::cpu())
      throw ValueError(
          fmt::format("{} calls the custom kernel {}, whose CPU function must be in LoadOptions::kernels",
                      subject_, stored.name));
    if (!has_parameters(found->definition(), stored.bindings))
      throw ValueError(fmt::format("{} was exported with other parameters for the custom kernel {}", subject_,
                                   stored.name));
    const detail::CustomKernelImpl& own = detail::CustomAccess::impl(*found);
    ir::Loops loops;
    loops.host_kernel = std::make_shared<ir::HostKernel>(
        ir::HostKernel{{own.definition, own.id, stored.bindings}, stored.first_size_word});
    return target.compile(loops);
  }

  Case make_case(std::int64_t which) const {
    lib::Recipe recipe = lib::from_tape(archive_.tape_of(which), subject_);
    const auto has_kernel = [&](const lib::Recipe::Step& step) { return step.kernel < std::ssize(kernels_); };
    if (recipe.strides.size() != archive_.arguments.size() ||
        !std::ranges::all_of(recipe.steps, has_kernel) ||
        !std::ranges::all_of(recipe.constants, [&](int k) { return k < std::ssize(constants_); }))
      throw FileError(subject_ + " is damaged: a plan refers to what it does not hold");

    recipe.returns.device = device_;
    for (lib::Returns::Output& output : recipe.returns.outputs)
      if (output.device) output.device = device_;
    for (lib::Returns::Result& result : recipe.returns.results)
      if (result.input < 0 && result.output < 0 && result.constant.size() == 0)
        result.constant = lib::no_elements(result.constant.dtype(), device_, result.constant.shape());

    runtime::Script script{std::move(recipe.slots), {}};
    for (lib::Recipe::Step& step : std::exchange(recipe.steps, {})) {
      step.numbers.insert(step.numbers.end(), step.literals.begin(), step.literals.end());
      script.steps.push_back({kernels_[step.kernel], step.blocks, std::move(step.slots),
                              std::move(step.offsets), std::move(step.numbers)});
    }
    return {std::move(recipe), runtime::Plan(std::move(script))};
  }

  void check_memory(const lib::Recipe& recipe, const lib::Bindings& bindings) const {
    for (std::size_t k = 0; k < recipe.strides.size(); ++k) {
      lib::TensorImpl& argument = *bindings.inputs[k];
      if (argument.is_weak) continue;
      const std::optional<Device> device = argument.storage().device;
      if (device != device_)
        throw DeviceError(
            fmt::format("{}: argument {} must lie on {}, but lies on {}", name, k, to_string(device_),
                        device ? to_string(*device) : "no device, as it was made from numbers alone"));
      if (!lie_alike(argument, recipe.strides[k]))
        throw ValueError(fmt::format("{}: argument {}, of shape {}, must have the strides {}, but has {}",
                                     name, k, to_string(argument.shape), to_string(recipe.strides[k]),
                                     to_string(argument.strides)));
    }
    if (recipe.written.empty()) return;
    for (const int input : recipe.written) lib::check_target(name, *bindings.inputs[input]);
    if (!bindings.overlaps(recipe.written).empty())
      throw ValueError("ExportedFunction: an argument that it writes shares memory with another tensor");
  }

  std::vector<Moved> prepare_words(const lib::Recipe& recipe, lib::Bindings& bindings,
                                   runtime::Queue& queue) const {
    std::vector<Moved> moved;
    for (int k = 0; k < std::ssize(archive_.arguments); ++k) {
      lib::TensorImpl& argument = *bindings.inputs[k];
      std::uint64_t& word = bindings.words[k];
      if (argument.is_weak) {
        word = ir::Scalar{argument.dtype(), word}.cast(archive_.arguments[k].dtype).bits;
      } else if (word % archive_.arguments[k].alignment != 0) {
        const bool is_written = std::ranges::count(recipe.written, k) > 0;
        // Copying it back would undo what has meanwhile been written to its gaps.
        if (is_written && argument.reach().size() > argument.size())
          throw ValueError(fmt::format(
              "{}: argument {} is written and has gaps, so it must be aligned to {} bytes as its example was",
              name, k, archive_.arguments[k].alignment));
        const std::int64_t bytes = lib::byte_size(argument.reach().size(), argument.dtype());
        const Moved& made =
            moved.emplace_back(Moved{std::bit_cast<void*>(word), queue.allocate(bytes), bytes, is_written});
        queue.copy(made.copy.get(), made.original, bytes);
        word = runtime::word_of(made.copy.get());
      }
    }
    return moved;
  }

  std::string subject_;
  Archive archive_;
  std::vector<CustomKernel> supplied_;
  Device device_;
  std::vector<std::shared_ptr<const runtime::Executable>> kernels_;
  std::vector<Tensor> constants_;
  runtime::PlanCache cases_;
};

ExportedFunction::ExportedFunction(const std::string& path, const LoadOptions& options)
    : impl_(std::make_shared<Impl>(read_exported(path), subject_of(path), options)) {}

ExportedFunction::ExportedFunction(std::span<const std::byte> contents, const LoadOptions& options)
    : impl_(std::make_shared<Impl>(
          std::string_view(reinterpret_cast<const char*>(contents.data()), contents.size()),
          "the exported function", options)) {}

std::vector<Tensor> ExportedFunction::operator()(const std::vector<Tensor>& arguments) const {
  if (!impl_)
    throw ValueError("ExportedFunction: it holds nothing, as it was default-constructed or moved from");
  return impl_->run(arguments);
}

std::string ExportedFunction::signature() const { return impl_ ? impl_->signature() : "nothing"; }

}  // namespace sinter
