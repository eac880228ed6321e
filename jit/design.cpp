#include "jit/design.hpp"

#include "ir/collisions.hpp"
#include "ir/fusion.hpp"
#include "ir/lower/lower.hpp"
#include "ir/split.hpp"
#include "jit/temporaries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace sinter::runtime {
namespace {

std::int64_t checked_bytes(const ir::Graph& graph, ir::NodeId id) {
  if (graph.elements(id) > max_allocation / ir::bytes_of(graph[id].dtype))
    throw MemoryError(fmt::format("out of memory: a result has {} elements of {}", graph.elements(id),
                                  ir::info(graph[id].dtype).name));
  return graph.bytes(id);
}

// Loads of one buffer mostly overlap, as in a stencil, so together they count as no more than all of it.
void count_bytes(const ir::Kernel& kernel, KernelReport& report) {
  std::map<int, std::pair<std::int64_t, ir::Range>> reads;
  for (const ir::Traffic& access : ir::traffic_of(kernel)) {
    if (access.is_store) {
      report.bytes_written += access.bytes;
      continue;
    }
    const ir::Range range = kernel.indices.range(*access.index);
    auto& [bytes, reach] = reads.try_emplace(access.buffer, 0, range).first->second;
    reach = reach.hull(range);
    bytes = std::min(bytes + access.bytes, reach.size() * access.element_bytes);
  }
  for (const auto& [buffer, read] : reads) report.bytes_read += read.first;
}

class Designer {
 public:
  Designer(const ir::Graph& graph, const Target& target, Settings settings)
      : graph_(graph),
        target_(target),
        threads_(settings.threads),
        fusion_(ir::fuse(graph, target.machine(), settings.fuse)),
        stage_buffers_(fusion_.buffer_ids) {}

  Design run(int arguments) && {
    for (ir::FusedKernel& fused : fusion_.kernels) add(fused);
    assign_slots(arguments);
    return std::move(design_);
  }

 private:
  bool only_copies(ir::NodeId id) const {
    const ir::Node& node = graph_[id];
    return node.kind == ir::NodeKind::map && node.op == ir::Op::cast &&
           graph_[node.operands[0].node].dtype == node.dtype;
  }

  void add(const ir::FusedKernel& fused) {
    KernelReport report;
    for (const ir::NodeId id : fused.nodes) {
      if (!only_copies(id)) report.operators.emplace_back(graph_[id].name());
    }
    if (report.operators.empty()) report.operators.emplace_back("copy");
    for (const ir::Cut& cut : fused.cuts) {
      report.cuts.push_back(fmt::format(
          "after {}: {}", only_copies(cut.source) ? "copy" : graph_[cut.source].name(), cut.why_apart));
      if (!cut.why_stored.empty() && cut.why_stored != cut.why_apart)
        report.cuts.back() += fmt::format(", and {}", cut.why_stored);
    }
    for (const ir::IndexHandling& index : fused.indices)
      report.indices.push_back(
          {std::string(name_of(index.operation)), index.extent, index.wraps, index.checked, index.direct});
    add(fused.kernel, report);
  }

  void add(const ir::Kernel& kernel, const KernelReport& report) {
    const ir::Schedule schedule = target_.schedule(kernel, threads_);
    std::vector<ir::Stage> stages;
    if (kernel.scatters()) {
      stages = ir::avoid_collisions(kernel, schedule, stage_buffers_);
    } else if (schedule.chunks() > 1) {
      stages = ir::split_rows(kernel, schedule, stage_buffers_);
    }
    if (stages.empty()) add(kernel, schedule, report);
    for (const ir::Stage& stage : stages) {
      KernelReport own = stage.name.empty() ? report : KernelReport{};
      if (!stage.name.empty()) own.operators = {stage.name};
      if (!stage.why.empty()) own.cuts = {stage.why};
      stage.schedule ? add(stage.kernel, *stage.schedule, std::move(own)) : add(stage.kernel, own);
    }
  }

  void add(const ir::Kernel& kernel, const ir::Schedule& schedule, KernelReport report) {
    if (schedule.blocks() > ir::highest(DType::int32))
      throw MemoryError(
          fmt::format("out of memory: a result of {} elements is more than one launch can cover",
                      kernel.points(ir::Role::parallel)));
    auto [loops, scalars] = ir::lower(kernel, schedule);
    report.schedule = to_string(schedule);
    count_bytes(kernel, report);
    std::vector<int>& ids = buffer_ids_.emplace_back();
    for (const ir::Buffer& buffer : kernel.buffers) ids.push_back(buffer.id);
    design_.kernels.push_back({std::move(loops), schedule.blocks(), std::move(scalars), std::move(report)});
  }

  void assign_slots(int arguments) {
    Slots& slots = design_.slots;
    slots.arguments = arguments;
    std::vector<int> slot_of(stage_buffers_.end_id(), -1);
    for (ir::NodeId id = 0; id < graph_.size(); ++id)
      if (graph_[id].kind == ir::NodeKind::input) slot_of[id] = static_cast<int>(graph_[id].number);

    int next_slot = arguments;
    for (std::size_t k = 0; k < fusion_.outputs.size(); ++k, ++next_slot) {
      const bool in_place = slot_of[fusion_.outputs[k]] >= 0;
      slots.output_bytes.push_back(in_place ? 0 : checked_bytes(graph_, graph_.outputs[k]));
      if (!in_place) slot_of[fusion_.outputs[k]] = next_slot;
    }

    std::vector<Lifetime> temporaries;
    for (int step = 0; step < std::ssize(buffer_ids_); ++step) {
      std::vector<int> words;
      for (const int id : buffer_ids_[step]) {
        if (slot_of[id] < 0) {
          slot_of[id] = next_slot + static_cast<int>(temporaries.size());
          temporaries.push_back(
              {id < graph_.size() ? checked_bytes(graph_, id) : stage_buffers_.bytes(id), step, step});
        }
        if (slot_of[id] >= next_slot) temporaries[slot_of[id] - next_slot].last_step = step;
        words.push_back(slot_of[id]);
      }
      std::vector<int>& scalars = design_.kernels[step].slots;
      scalars.insert(scalars.begin(), words.begin(), words.end());
    }
    std::tie(slots.temporary_offsets, slots.temporary_bytes) = place_temporaries(temporaries);
  }

  const ir::Graph& graph_;
  const Target& target_;
  int threads_;
  ir::Fusion fusion_;
  ir::StageBuffers stage_buffers_;
  Design design_;
  std::vector<std::vector<int>> buffer_ids_;  // of each kernel
};

}  // namespace

Design design(const ir::Graph& graph, int arguments, const Target& target, Settings settings) {
  return Designer(graph, target, settings).run(arguments);
}

void describe(const Design& design, const Target& target, const ExplainOptions& options,
              const Workers& workers, Explanation& explanation) {
  explanation.target = target.name();
  explanation.temporary_bytes = std::max(explanation.temporary_bytes, design.slots.temporary_bytes);
  const std::size_t first = explanation.kernels.size();
  for (const KernelDesign& kernel : design.kernels) explanation.kernels.push_back(kernel.report);
  if (!options.source && !options.assembly) return;
  workers.for_each(std::ssize(design.kernels), [&](std::size_t k) {
    KernelReport& report = explanation.kernels[first + k];
    if (options.source) report.source = target.source(design.kernels[k].loops);
    if (options.assembly) report.assembly = target.assembly(design.kernels[k].loops);
  });
}

}  // namespace sinter::runtime
