#include "lib/traced_function.hpp"

#include "lib/context_impl.hpp"
#include "lib/evaluate.hpp"
#include "lib/node_builder.hpp"
#include "lib/primitives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace sinter::lib {
namespace {

constexpr Name name = "jit";

Device device_of(const Program& program) {
  std::optional<Device> device;
  for (const Statement& statement : program.statements) {
    const std::optional<Device> own = statement.expression->device;
    if (!statement.is_computed() || !own) continue;
    if (device && device != own)
      throw DeviceError(
          fmt::format("jit: a function runs on one device, but this one computes on {} and on {}",
                      to_string(*device), to_string(*own)));
    device = own;
  }
  return device.value_or(Device::cpu());
}

bool may_bypass_caches(TensorImpl& tensor) {
  return tensor.storage().device == Device::cpu() &&
         alignment_of(0, tensor.reach().size() * ir::bytes_of(tensor.dtype())) ==
             runtime::allocation_alignment;
}

// Says where each result comes from, and which expressions must be computed for that.
class ResultFinder {
 public:
  explicit ResultFinder(Trace& trace) : trace_(trace) {}

  std::vector<Returns::Result> describe(std::vector<Tensor> tensors) {
    for (const Tensor& tensor : tensors) ++views_[&impl_of(name, tensor).storage()];
    std::vector<Returns::Result> results;
    for (Tensor& tensor : tensors) results.push_back(describe(tensor));
    return results;
  }

  std::vector<Ref<Expression>> roots;

 private:
  Returns::Result describe(Tensor& tensor) {
    TensorImpl& impl = with_values(name, tensor);
    if (impl.size() == 0) return {.constant = copy(name, tensor, Order::row_major)};
    if (impl.owner().literal) return {.constant = tensor};

    auto [expression, offset] = operand_of(name, impl);
    Storage& storage = Trace::place_of(name, impl).storage;
    Returns::Result result{
        .shape = impl.shape, .strides = impl.strides, .offset = offset, .is_weak = impl.is_weak};
    if (find_input(storage, result)) return result;
    // The rest of an array that is seen only through this slice need not be computed.
    if (impl.size() < storage.elements && views_[&impl.storage()] == 1) {
      tensor = copy(name, tensor, Order::like_source);
      return describe(tensor);
    }

    const auto [entry, is_new] = outputs_.try_emplace(&storage, roots.size());
    // Each call gives new memory, even for a constant.
    if (is_new)
      roots.push_back(expression->state().operands.empty() || expression->is_transfer() ? copy_of(expression)
                                                                                        : expression);
    result.output = entry->second;
    return result;
  }

  bool find_input(const Storage& storage, Returns::Result& result) {
    const Reach own = reach_of(result.shape, result.strides);
    // Returning a tensor may have captured it only now.
    for (auto i = inputs_.size(); i < trace_.inputs().size(); ++i)
      inputs_.emplace(&impl_of(name, trace_.inputs()[i].stand_in).storage(), i);
    for (auto [entry, end] = inputs_.equal_range(&storage); entry != end; ++entry) {
      const int i = entry->second;
      const Reach reach = impl_of(name, trace_.inputs()[i].stand_in).reach();
      if (result.offset + own.begin < reach.begin || result.offset + own.end > reach.end) continue;
      result.input = i;
      result.offset -= reach.begin;
      return true;
    }
    return false;
  }

  Trace& trace_;
  std::multimap<const Storage*, int> inputs_;
  std::map<const Storage*, int> views_;
  std::map<const Storage*, int> outputs_;
};

}  // namespace

TracedFunction::TracedFunction(const detail::Call& call, const std::vector<Tensor>& known,
                               const Overlaps& overlaps) {
  auto& [device, outputs, results, lengths] = returns;
  Trace trace;
  const auto next_overlap = [&] { return overlaps.empty() ? std::nullopt : overlaps[trace.inputs().size()]; };
  std::vector<Tensor> stand_ins;
  for (const Tensor* argument : call.tensors) {
    trace.add_input(*argument, next_overlap(), false);
    stand_ins.push_back(trace.inputs().back().stand_in);
  }
  for (const Tensor& tensor : known) trace.add_input(tensor, next_overlap(), true);

  detail::Results traced;
  call.trace(call.closure, stand_ins.data(), traced);
  lengths = traced.lengths;
  ResultFinder finder(trace);
  results = finder.describe(std::move(traced.tensors));

  std::vector<Ref<Expression>>& roots = finder.roots;
  for (const Ref<Expression>& root : roots)
    outputs.push_back({root->node.dtype, root->device, root->elements()});
  for (int i = 0; i < std::ssize(trace.inputs()); ++i) {
    const Trace::Input& input = trace.inputs()[i];
    if (i >= std::ssize(call.tensors)) captured.push_back(input.actual);
    if (!Trace::is_written(input)) continue;
    written.push_back(i);
    const bool is_alone = i >= std::ssize(overlaps) || !overlaps[i];
    if (is_alone && may_bypass_caches(impl_of(name, input.actual))) large_written.push_back(i);
    roots.push_back(trace.in_memory(impl_of(name, input.stand_in).storage()));
  }

  const Program program = program_after_transfers(roots);
  device = device_of(program);
  piece.emplace(program, 0, static_cast<int>(program.statements.size()), false,
                static_cast<int>(trace.inputs().size()));

  // The piece lists its outputs in program order, and a run gives memory for those that are results.
  std::map<int, int> position;
  for (std::size_t k = 0; k < outputs.size(); ++k) position[program.roots[k]] = static_cast<int>(k);
  std::vector<Returns::Output> sorted;
  std::vector<int> moved_to(outputs.size());
  for (const auto& [statement, k] : position) {
    moved_to[k] = static_cast<int>(sorted.size());
    sorted.push_back(outputs[k]);
  }
  outputs = std::move(sorted);
  for (Returns::Result& result : results)
    if (result.output >= 0) result.output = moved_to[result.output];
}

ir::Graph TracedFunction::graph_for(StoreAlignment alignment) const {
  ir::Graph graph = piece->graph;
  if (alignment == StoreAlignment::anywhere) return graph;
  for (ir::NodeId id = 0; id < graph.size(); ++id)
    if (graph[id].kind == ir::NodeKind::input && std::ranges::binary_search(large_written, graph[id].number))
      graph.assume_alignment(id, runtime::allocation_alignment);
  return graph;
}

}  // namespace sinter::lib
