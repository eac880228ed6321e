// Exporting plans the function for every choice of its dynamic sizes, just as calls would. So the file runs
// the very kernels that the jit function runs, and the body may do what it likes with its sizes.
#include "jit/files.hpp"
#include "lib/context_impl.hpp"
#include "lib/export/collector.hpp"
#include "lib/export/constants.hpp"
#include "lib/export/signature.hpp"
#include "lib/traced_function.hpp"

#include <fmt/format.h>

namespace sinter::detail {
namespace {

using runtime::Archive;

// Bodies are traced by the caller's thread, this many at a time, and then planned by all.
constexpr std::int64_t cases_at_once = 64;

class Exporter {
 public:
  Exporter(const Call& call, const ExportOptions& options)
      : call_(call), options_(options), context_(lib::current_context()) {
    lib::describe_arguments(call.tensors, options, archive_);
  }

  std::string run() && {
    const std::int64_t cases = lib::count_cases(archive_);
    for (std::int64_t first = 0; first < cases; first += cases_at_once) {
      std::vector<Traced> traced;
      for (std::int64_t k = first; k < std::min(first + cases_at_once, cases); ++k)
        traced.push_back(trace(k));
      runtime::Settings settings = context_.settings_for(Device::cpu());
      if (target().machine().is_gpu) settings.threads = 1;
      std::vector<lib::PlannedCase> planned(traced.size());
      context_.workers.for_each(std::ssize(traced),
                                [&](std::size_t k) { planned[k] = plan(traced[k], settings); });
      for (lib::PlannedCase& each : planned) collector_.add(std::move(each), target());
    }
    collector_.finish(target(), context_.workers, archive_);
    archive_.target = target().name();
    archive_.constants = constants_.all;
    return write_archive(archive_);
  }

 private:
  struct Traced {
    lib::Recipe recipe;
    ir::Graph graph;
  };

  const runtime::Target& target() const { return *target_; }

  static lib::TracedFunction trace_body(const Call& call, const Dims& sizes) {
    const auto with_sizes = [&](const Error& error) {
      return sizes.empty() ? error.what()
                           : fmt::format("{} (while exporting for the dynamic sizes {})", error.what(),
                                         to_string(sizes));
    };
    try {
      return {call, {}, {}};
    } catch (const ShapeError& error) {
      throw ShapeError(with_sizes(error));
    } catch (const IndexError& error) {
      throw IndexError(with_sizes(error));
    } catch (const ValueError& error) {
      throw ValueError(with_sizes(error));
    }
  }

  Traced trace(std::int64_t which_case) {
    const Dims sizes = lib::sizes_of(archive_, which_case);
    const std::vector<Tensor> arguments = lib::arguments_for(archive_, call_.tensors, sizes);
    Call call = call_;
    for (std::size_t k = 0; k < arguments.size(); ++k) call.tensors[k] = &arguments[k];
    lib::TracedFunction function = trace_body(call, sizes);
    if (target_ == nullptr) target_ = &lib::target_for(options_.target, function.device());

    lib::Piece& piece = function.piece.value();
    lib::Recipe recipe{.written = function.written, .returns = std::move(function.returns)};
    for (const Tensor& argument : arguments) recipe.strides.push_back(argument.strides());
    for (const Tensor& captured : function.captured) {
      const auto input = static_cast<int>(arguments.size() + recipe.constants.size());
      recipe.constants.push_back(
          constants_.captured(captured, std::ranges::count(function.written, input) > 0));
    }
    const auto traced_words = std::ssize(arguments) + std::ssize(function.captured);
    for (ir::NodeId id = 0; id < piece.graph.size(); ++id) {
      const ir::Node& node = piece.graph[id];
      if (node.kind != ir::NodeKind::input || node.number < traced_words) continue;
      const lib::Memory memory{std::bit_cast<std::byte*>(piece.words[node.number]), recipe.returns.device};
      recipe.constants.push_back(constants_.made(memory, node.dtype, node.points()));
    }
    return {std::move(recipe), std::move(piece.graph)};
  }

  lib::PlannedCase plan(Traced& traced, const runtime::Settings& settings) const {
    lib::Recipe& recipe = traced.recipe;
    runtime::Design design =
        runtime::design(traced.graph, static_cast<int>(recipe.strides.size() + recipe.constants.size()),
                        target(), settings, runtime::Workers({.threads = 1}));
    recipe.slots = std::move(design.slots);
    lib::PlannedCase planned;
    for (runtime::KernelDesign& kernel : design.kernels) {
      recipe.steps.push_back(
          {kernel.blocks, std::move(kernel.slots), std::move(kernel.offsets), std::move(kernel.numbers)});
      planned.skeletons.push_back(ir::skeleton_of(kernel.loops));
      planned.kernels.push_back(std::move(kernel.loops));
    }
    planned.tape = to_tape(recipe);
    return planned;
  }

  const Call& call_;
  const ExportOptions& options_;
  ContextImpl& context_;
  const runtime::Target* target_ = nullptr;
  Archive archive_;
  lib::Constants constants_;
  lib::Collector collector_;
};

}  // namespace

void export_to(const std::string& path, const Call& call, const ExportOptions& options) {
  if (lib::Trace::current() != nullptr) throw TraceError("export_to: cannot be called within a jit function");
  runtime::require_writable(path);  // before the planning, which may take minutes
  runtime::write_file(path, Exporter(call, options).run());
}

}  // namespace sinter::detail
