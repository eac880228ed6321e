// Lays out the table.
#include "bench/table.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>

namespace bench {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();
constexpr const char* row_format = "{:<28}{:>8}{:>12}{:>14}{:>16}{:>14}{:>16}\n";

std::string cell(double value, int decimals = 2) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

// Fused over floor, unfused over fused, and Eigen over fused.
using Ratios = std::array<double, 3>;

void print_row(const std::string& label, const std::string& kernels, const std::string& time,
               const Ratios& ratios, double first_call) {
  fmt::print(row_format, label, kernels, time, cell(ratios[0]), cell(ratios[1]), cell(ratios[2]),
             cell(first_call / 1e3, 1));
}

void print_geometric_means(const std::vector<Ratios>& rows) {
  if (rows.size() < 2) return;
  Ratios means{1, 1, 1};
  for (const Ratios& row : rows)
    for (std::size_t i = 0; i < means.size(); ++i) means[i] *= std::pow(row[i], 1.0 / rows.size());
  print_row(fmt::format("  geomean, {} memory-bound", rows.size()), "", "", means, missing);
}

}  // namespace

void TableReporter::ReportRuns(const std::vector<Run>& runs) {
  // The median, if there were repetitions, comes after them. A run that failed has no time.
  for (const Run& run : runs) {
    if ((run.run_type == Run::RT_Iteration || run.aggregate_name == "median") &&
        run.real_accumulated_time > 0) {
      const std::string& name = run.run_name.function_name;
      if (!measurements_.contains(name)) order_.push_back(name);
      measurements_[name] = {run.GetAdjustedRealTime(), run.counters};
    }
  }
}

void TableReporter::Finalize() {
  for (const char* device : {"cpu", "cuda"}) {
    for (const std::string size : {"large", "small"}) {
      print_workloads(device, size, workloads(sinter::DeviceType::cpu, Size::small));
      print_workloads(device, "products/" + size, product_workloads(sinter::DeviceType::cpu, Size::small));
    }
    print_sweep(device);
    print_plain_products(device);
    print_baselines_and_latencies(device);
  }
  print_planning();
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

double TableReporter::over_floor(const std::string& device, const std::string& name) const {
  return microseconds(name) * copy_bytes_per_microsecond(device) / counter(name, "bytes");
}

void TableReporter::print_workloads(const std::string& device, const std::string& group,
                                    const std::vector<Workload>& rows) const {
  bool has_heading = false;
  std::vector<Ratios> memory_bound;
  for (const Workload& workload : rows) {
    const std::string prefix = fmt::format("{}/{}/{}/", device, group, workload.name);
    const double fused = microseconds(prefix + "fused"), first_call = microseconds(prefix + "first_call");
    if (std::isnan(fused) && std::isnan(first_call)) continue;
    if (!std::exchange(has_heading, true)) {
      fmt::print(row_format, device + ", " + group, "kernels", "fused µs", "fused/floor", "unfused/fused",
                 "Eigen/fused", "first call ms");
    }
    const double eigen = std::fmin(microseconds(prefix + "eigen"), microseconds(prefix + "eigen_serial"));
    const Ratios ratios{workload.is_memory_bound ? over_floor(device, prefix + "fused") : missing,
                        microseconds(prefix + "unfused") / fused, eigen / fused};
    print_row("  " + workload.name, cell(counter(prefix + "fused", "kernels"), 0), cell(fused, 1), ratios,
              first_call);
    if (workload.is_memory_bound) memory_bound.push_back(ratios);
  }
  print_geometric_means(memory_bound);
  if (has_heading) fmt::print("\n");
}

void TableReporter::print_sweep(const std::string& device) const {
  for (const std::string& name : order_) {
    if (!name.starts_with(device + "/sweep/")) continue;
    fmt::print("{:<60}{:>10.1f} µs{:>8.2f} over the floor\n", name, microseconds(name),
               over_floor(device, name));
  }
}

void TableReporter::print_plain_products(const std::string& device) const {
  for (const std::string& name : order_) {
    if (!name.starts_with(device + "/plain/")) continue;
    const double flops = counter(name.substr(0, name.rfind('/')) + "/fused", "flops");
    fmt::print("{:<60}{:>10.1f} µs{:>10.1f} GFLOP/s\n", name, microseconds(name),
               flops / microseconds(name) / 1e3);
  }
}

void TableReporter::print_planning() const {
  for (const std::string& name : order_) {
    if (!name.starts_with("cpu/planning/")) continue;
    fmt::print("{:<42}{:>6.1f} ms{:>6.0f} kernels\n", name, microseconds(name) / 1e3,
               counter(name, "kernels"));
  }
}

void TableReporter::print_baselines_and_latencies(const std::string& device) const {
  const auto print = [&](const char* label, double value, int decimals, const char* unit) {
    if (!std::isnan(value)) fmt::print("{:<38}{:>10.{}f} {}\n", device + ", " + label, value, decimals, unit);
  };
  const auto latency = [&](const char* name) { return microseconds(device + "/latency/" + name); };
  print("copy, read plus written", copy_bytes_per_microsecond(device) / 1e3, 1, "GB/s");
  print("warm call", latency("warm_call") * 1e3, 0, "ns");
  print("warm call with three borrows", latency("warm_call_with_borrow") * 1e3, 0, "ns");
  print("bare launch", latency("bare_launch") * 1e3, 0, "ns");
  print("warm call less bare launch", (latency("warm_call") - latency("bare_launch")) * 1e3, 0, "ns");
}

}  // namespace bench
