#include "jit/report.hpp"

#include <fmt/format.h>

#include <map>

namespace sinter::runtime {

// Loads of one buffer mostly overlap, as in a stencil, so together they count as no more than all of it.
void count_bytes(const ir::Kernel& kernel, KernelReport& report) {
  report.bytes_read = report.bytes_written = 0;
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

KernelReport report_of(const ir::Graph& graph, const ir::FusedKernel& fused) {
  const auto only_copies = [&](ir::NodeId id) {
    const ir::Node& node = graph[id];
    return node.kind == ir::NodeKind::map && node.op == ir::Op::cast &&
           graph[node.operands[0].node].dtype == node.dtype;
  };
  KernelReport report;
  for (const ir::NodeId id : fused.nodes) {
    if (!only_copies(id)) report.operators.emplace_back(graph[id].name());
  }
  if (report.operators.empty()) report.operators.emplace_back("copy");
  for (const ir::Cut& cut : fused.cuts) {
    report.cuts.push_back(fmt::format(
        "after {}: {}", only_copies(cut.source) ? "copy" : graph[cut.source].name(), cut.why_apart));
    if (!cut.why_stored.empty() && cut.why_stored != cut.why_apart)
      report.cuts.back() += fmt::format(", and {}", cut.why_stored);
  }
  for (const ir::IndexHandling& index : fused.indices)
    report.indices.push_back(
        {std::string(name_of(index.operation)), index.extent, index.wraps, index.checked, index.direct});
  return report;
}

KernelReport report_of(const ir::Stage& stage, const KernelReport& original) {
  KernelReport report = stage.name.empty() ? original : KernelReport{};
  if (!stage.name.empty()) report.operators = {stage.name};
  if (!stage.why.empty()) report.cuts.push_back(stage.why);
  return report;
}

}  // namespace sinter::runtime
