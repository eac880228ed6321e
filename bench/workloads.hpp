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
  sinter::DType dtype = sinter::DType::float32;
  // The values are uniform from `low` up to but not including `high`, or else normal around 0, and for
  // integers uniform below 100. An int64 vector with an interval holds indices.
  std::optional<Interval> uniform = {};
  float deviation = 1;
};

struct Workload {
  std::string name;
  std::vector<Input> inputs;
  Tensors (*function)(const Tensors& arguments);
  // If not, the time to copy its bytes says nothing about its speed.
  bool is_memory_bound = true;
};

enum class Size : std::uint8_t { large, small, tenfold };

// The workloads, with about `n` elements in the main tensor of each; `n` is at least 2^17. Those that a
// model would run in reduced precision use the dtype `low`.
std::vector<Workload> workloads(std::int64_t n, sinter::DType low);

// What a model would compute in: float32 on a CPU and bfloat16 on a GPU.
sinter::DType model_dtype(sinter::DeviceType device);

// The workloads as they are timed. Large is 2^24 elements on a CPU and 2^26 on a GPU, small 2^17 and 2^20.
// Tenfold is ten times large.
std::vector<Workload> workloads(sinter::DeviceType device, Size size);

// The workloads that have a matrix product, at the same sizes. Arithmetic bounds them.
std::vector<Workload> product_workloads(sinter::DeviceType device, Size size);

// Evaluated random arguments, the same on every call.
Tensors random_arguments(const std::vector<Input>& inputs, sinter::Device device);

}  // namespace bench
