#include "lib/evaluate.hpp"

#include "jit/plan_cache.hpp"
#include "lib/context_impl.hpp"
#include "lib/cuts.hpp"
#include "lib/trace.hpp"

#include <sinter/eval.hpp>
#include <sinter/explain.hpp>

#include <algorithm>

namespace sinter::lib {
namespace {

runtime::PlanCache& lazy_plans() {
  static auto* const cache = new runtime::PlanCache;
  return *cache;
}

using Roots = std::vector<Ref<Expression>>;

// What is still to be computed, by device.
std::vector<std::pair<Device, Roots>> pending(Name name, std::span<Storage* const> storages) {
  std::vector<std::pair<Device, Roots>> groups;
  for (Storage* storage : storages) {
    if (storage->is_ready()) continue;
    Ref<Expression> root = storage->expression();
    if (root->trace != untraced) refuse_traced(name, root->trace);
    const Device device = root->device.value_or(Device::cpu());
    auto group = std::ranges::find(groups, device, &std::pair<Device, Roots>::first);
    if (group == groups.end()) group = groups.insert(group, {device, {}});
    group->second.push_back(std::move(root));
  }
  return groups;
}

void run_and_settle(Program& program, Piece piece, Device device) {
  std::vector<runtime::Allocation> results = run(piece, device);
  for (std::size_t k = 0; k < results.size(); ++k) {
    Statement& statement = program.statements[piece.outputs[k]];
    statement.memory = memory_of(std::move(results[k]), device);
    statement.is_given = true;
    statement.expression->settle(statement.memory);
  }
}

void compute(std::span<const Ref<Expression>> roots, Device device) {
  Program program = program_after_transfers(roots);
  run_and_settle(program, run_all_but_last(program, device), device);
}

void make_transfer(Expression& transfer, const Ref<Expression>& source) {
  if (source->state().memory.data == nullptr) compute(std::span(&source, 1), *source->device);
  const Memory from = source->state().memory;
  const std::int64_t bytes = byte_size(transfer.elements(), transfer.node.dtype);
  Memory to = memory_of(current_context().queue(*transfer.device).allocate(bytes), *transfer.device);
  copy_bytes(to, from.at(transfer.node.operands[0].offset * ir::bytes_of(transfer.node.dtype)), bytes);
  transfer.settle(std::move(to));
}

std::vector<Storage*> storages_of(Name name, const std::vector<Tensor>& tensors) {
  std::vector<Storage*> storages;
  for (const Tensor& tensor : tensors)
    if (TensorImpl& impl = impl_of(name, tensor); impl.size() > 0) storages.push_back(&impl.storage());
  return storages;
}

}  // namespace

Program program_after_transfers(std::span<const Ref<Expression>> roots) {
  Program program(roots, true);
  bool changed = false;
  // In program order, so the source of each has no transfers left in it.
  for (const Statement& statement : program.statements) {
    if (statement.is_given || !statement.expression->is_transfer()) continue;
    make_transfer(*statement.expression, program.statements[statement.operands[0]].expression);
    changed = true;
  }
  return changed ? Program(roots, false) : std::move(program);
}

Piece run_all_but_last(Program& program, Device device) {
  std::vector<Statement>& statements = program.statements;
  const auto has_siblings = [](const Statement& each) {
    return each.is_computed() && each.expression->siblings;
  };
  const bool keeps_state = keep_loop_state(program) || std::ranges::any_of(statements, has_siblings);
  for (const Statement& statement : statements)
    if (statement.is_computed()) ++statement.expression->times_computed;
  std::vector<int> ends = cut_into_pieces(program);
  // State is settled before a write: while it is lazy it may read the target, which would have to be copied.
  if (keeps_state && statements.back().expression->node.kind == ir::NodeKind::write)
    ends.insert(ends.end() - 1, ends.back() - 1);
  int begin = 0;
  for (const int end : std::span(ends).first(ends.size() - 1)) {
    run_and_settle(program, Piece(program, begin, end, true), device);
    // Letting go of what is not needed any more keeps the memory of a long program flat.
    for (; begin < end; ++begin)
      for (const int operand : statements[begin].operands)
        if (statements[operand].last_use == begin) statements[operand] = {};
  }
  return {program, begin, ends.back(), true};
}

std::vector<runtime::Allocation> run(Piece& piece, Device device) {
  if (piece.outputs.empty()) return {};
  detail::ContextImpl& context = current_context();
  runtime::Queue& queue = context.queue(device);
  const runtime::Settings settings = context.settings_for(device);
  Key key{reinterpret_cast<std::intptr_t>(&queue.target()), context.switches(), settings.threads,
          context.scheduler()};
  piece.graph.append_to(key);
  const auto plan = lazy_plans().find_or_make<runtime::Plan>(key, [&] {
    return runtime::Plan(piece.graph, static_cast<int>(piece.words.size()), queue.target(), settings,
                         context.workers);
  });
  for (const Memory& input : piece.inputs) announce(input, runtime::Use::read);
  return plan->run(queue, piece.words, context.workers, context.options.trial_log);
}

void evaluate(Name name, std::span<Storage* const> storages) {
  for (const auto& [device, roots] : pending(name, storages)) compute(roots, device);
  for (Storage* storage : storages) storage->settle();
}

}  // namespace sinter::lib

namespace sinter {

void eval(const std::vector<Tensor>& tensors) {
  std::vector<lib::Storage*> storages = lib::storages_of("eval", tensors);
  // A jit function computes what it must when it is called, so code that says `eval` can be traced as it is.
  if (const lib::TraceId trace = lib::Trace::current_id(); trace != lib::untraced)
    std::erase_if(storages, [&](lib::Storage* storage) { return storage->born_in == trace; });
  lib::evaluate("eval", storages);
}

Explanation explain(const std::vector<Tensor>& tensors, const ExplainOptions& options) {
  Explanation explanation;
  explanation.target =
      lib::target_for(options.target, tensors.empty() ? Device() : tensors.front().device()).name();
  for (const auto& [device, roots] : lib::pending("explain", lib::storages_of("explain", tensors))) {
    const runtime::Target& target = lib::target_for(options.target, device);
    lib::Program program(roots, false);
    lib::keep_loop_state(program);
    int begin = 0;
    for (const int end : lib::cut_into_pieces(program)) {
      const lib::Piece piece(program, std::exchange(begin, end), end, true);
      const runtime::Settings settings = lib::current_context().settings_for(device);
      const runtime::Workers& workers = lib::current_context().workers;
      describe(runtime::design(piece.graph, static_cast<int>(piece.words.size()), target, settings, workers),
               target, options, workers, explanation);
      for (const int output : piece.outputs) program.statements[output].is_given = true;
    }
  }
  return explanation;
}

}  // namespace sinter
