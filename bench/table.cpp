// Lays out the table.
#include "bench/table.hpp"

#include "bench/workloads.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>

namespace bench {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();
constexpr const char* row_format = "{:<28}{:>8}{:>12}{:>14}{:>16}{:>14}\n";

std::string cell(double value, int decimals = 2) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

// Fused over floor, unfused over fused, and Eigen over fused.
using Ratios = std::array<double, 3>;

void print_row(const std::string& label, const std::string& kernels, const std::string& time,
               const Ratios& ratios) {
  fmt::print(row_format, label, kernels, time, cell(ratios[0]), cell(ratios[1]), cell(ratios[2]));
}

void print_geometric_means(const char* group, const std::vector<Ratios>& rows) {
  if (rows.size() < 2) return;
  Ratios means{1, 1, 1};
  for (const Ratios& row : rows)
    for (std::size_t i = 0; i < means.size(); ++i) means[i] *= std::pow(row[i], 1.0 / rows.size());
  print_row(fmt::format("  geomean, {} {}", rows.size(), group), "", "", means);
}

}  // namespace

void TableReporter::ReportRuns(const std::vector<Run>& runs) {
  // The median, if there were repetitions, comes after them. A run that failed has no time.
  for (const Run& run : runs) {
    if ((run.run_type == Run::RT_Iteration || run.aggregate_name == "median") &&
        run.real_accumulated_time > 0)
      measurements_[run.run_name.function_name] = {run.GetAdjustedRealTime(), run.counters};
  }
}

void TableReporter::Finalize() {
  for (const char* device : {"cpu", "cuda"}) {
    print_workloads(device, "large");
    print_workloads(device, "small");
    print_baselines_and_latencies(device);
  }
}

double TableReporter::microseconds(const std::string& name) const {
  return measurements_.contains(name) ? measurements_.at(name).microseconds : missing;
}

double TableReporter::counter(const std::string& name, const std::string& counter) const {
  return measurements_.contains(name) ? measurements_.at(name).counters.at(counter).value : missing;
}

double TableReporter::copy_bytes_per_microsecond(const std::string& device) const {
  double fastest = missing;
  for (const auto& [name, measurement] : measurements_) {
    if (name.starts_with(device + "/copy/"))
      fastest = std::fmax(fastest, counter(name, "bytes") / measurement.microseconds);
  }
  return fastest;
}

void TableReporter::print_workloads(const std::string& device, const std::string& size) const {
  bool has_heading = false;
  std::map<Group, std::vector<Ratios>> groups;
  for (const Workload& workload : workloads(sinter::DeviceType::cpu, Size::small)) {
    const std::string prefix = fmt::format("{}/{}/{}/", device, size, workload.name);
    const double fused = microseconds(prefix + "fused");
    if (std::isnan(fused)) continue;
    if (!std::exchange(has_heading, true)) {
      fmt::print(row_format, device + ", " + size, "kernels", "fused µs", "fused/floor", "unfused/fused",
                 "Eigen/fused");
    }
    const double floor = counter(prefix + "fused", "bytes") / copy_bytes_per_microsecond(device);
    const double eigen = std::fmin(microseconds(prefix + "eigen"), microseconds(prefix + "eigen_serial"));
    const Ratios ratios{workload.group == Group::arithmetic_bound ? missing : fused / floor,
                        microseconds(prefix + "unfused") / fused, eigen / fused};
    print_row("  " + workload.name, cell(counter(prefix + "fused", "kernels"), 0), cell(fused, 1), ratios);
    groups[workload.group].push_back(ratios);
  }
  print_geometric_means("memory-bound", groups[Group::memory_bound]);
  print_geometric_means("indexing", groups[Group::indexing]);
  if (has_heading) fmt::print("\n");
}

void TableReporter::print_baselines_and_latencies(const std::string& device) const {
  const auto print = [&](const char* label, double value, int decimals, const char* unit) {
    if (!std::isnan(value)) fmt::print("{:<38}{:>10.{}f} {}\n", device + ", " + label, value, decimals, unit);
  };
  const auto latency = [&](const char* name) { return microseconds(device + "/latency/" + name); };
  print("copy, read plus written", copy_bytes_per_microsecond(device) / 1e3, 1, "GB/s");
  print("first call of a softmax", latency("first_call") / 1e3, 1, "ms");
  print("warm call", latency("warm_call") * 1e3, 0, "ns");
  print("warm call with three borrows", latency("warm_call_with_borrow") * 1e3, 0, "ns");
  print("bare launch", latency("bare_launch") * 1e3, 0, "ns");
  print("warm call less bare launch", (latency("warm_call") - latency("bare_launch")) * 1e3, 0, "ns");
}

}  // namespace bench
