// The groups of benchmarks. The table finds their figures by these names.
#pragma once

#include <sinter/sinter.hpp>

namespace bench {

// "DEVICE/SIZE/WORKLOAD/" and "fused", "unfused", "eigen", "eigen_serial" or "first_call". Fused runs have
// the counters "bytes" and "kernels", and first calls "extra_bytes". The workloads with a matrix product are
// "DEVICE/products/SIZE/WORKLOAD/".
void add_workloads(sinter::Device device);

// "DEVICE/sweep/SERIES/X/fused", with the same counters.
void add_sweep(sinter::Device device);

// "DEVICE/plain/KIND/SHAPE/LAYOUT/fused", with the counters of a fused run and "flops". On a GPU also
// "cublaslt".
void add_plain_products(sinter::Device device);

// "DEVICE/latency/" and "warm_call" or "warm_call_with_borrow".
void add_latencies(sinter::Device device);

// "cpu/planning/KIND/NODES", and the same with "/sm_90". They have the counter "kernels".
void add_planning();

// "cpu/copy/METHOD", with the counter "bytes".
void add_cpu_baselines();

// "cuda/copy/driver", with the counter "bytes", and "cuda/latency/bare_launch". It opens the driver and makes
// the GPU's primary context current, as it is in any host that uses CUDA.
void add_cuda_baselines();

}  // namespace bench
