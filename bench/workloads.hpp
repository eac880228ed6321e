// The benchmark suite: what each workload computes, and on what. It needs only sinter, so tests use it too.
#pragma once

#include <sinter/sinter.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bench {

using Tensors = std::vector<sinter::Tensor>;

struct Interval {
  float low;
  float high;
};

struct Input {
  sinter::Shape shape;
  // float32, bfloat16, or int64 for indices.
  sinter::DType dtype = sinter::DType::float32;
  // The values are uniform from `low` up to but not including `high`, or else standard normal.
  std::optional<Interval> uniform = {};
};

enum class Group : std::uint8_t {
  memory_bound,
  // Gathers, scatters and scans. Memory bounds them too, but they have a mean of their own.
  indexing,
  // The time to copy its bytes says nothing about its speed.
  arithmetic_bound,
};

struct Workload {
  std::string name;
  std::vector<Input> inputs;
  Tensors (*function)(const Tensors& arguments);
  Group group = Group::memory_bound;
};

enum class Size : std::uint8_t { large, small };

// The workloads, with about `n` elements in the main tensor of each; `n` is at least 2^17. Those that a
// model would run in reduced precision use the dtype `low`.
std::vector<Workload> workloads(std::int64_t n, sinter::DType low);

// The workloads as they are timed. Large is 2^24 elements on a CPU and 2^26 on a GPU, small 2^17 and 2^20,
// and only a GPU uses bfloat16.
std::vector<Workload> workloads(sinter::DeviceType device, Size size);

// Evaluated random arguments, the same on every call. Making them runs no kernel.
Tensors random_arguments(const Workload& workload, sinter::Device device);

}  // namespace bench
