// Gathers the medians of a run, and prints them at its end as one table of ratios.
#pragma once

#include "bench/workloads.hpp"

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace bench {

class TableReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  struct Measurement {
    double microseconds = 0;
    benchmark::UserCounters counters;
  };

  // NaN if the benchmark did not run, which makes every ratio with it NaN too.
  double microseconds(const std::string& name) const;
  double counter(const std::string& name, const std::string& counter) const;
  double copy_bytes_per_microsecond(const std::string& device) const;
  double over_floor(const std::string& device, const std::string& name) const;

  void print_workloads(const std::string& device, const std::string& group,
                       const std::vector<Workload>& rows) const;
  void print_plain_products(const std::string& device) const;
  void print_sweep(const std::string& device) const;
  void print_planning() const;
  void print_baselines_and_latencies(const std::string& device) const;

  std::map<std::string, Measurement> measurements_;
  std::vector<std::string> order_;
};

}  // namespace bench
