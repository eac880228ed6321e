// What the code in docs/embedding.md takes as given.
#pragma once

#include <sinter/sinter.hpp>

#include <omp.h>

namespace sn = sinter;

// cudaStream_t and cudaGraph_t, without CUDA's headers.
extern CUstream_st* stream;
extern struct CUgraph_st* graph;

extern const std::shared_ptr<sn::Allocator> my_allocator;
extern const std::shared_ptr<sn::Executor> my_threads;
void my_log(sn::LogLevel level, std::string_view message);

extern float* device_pointer;
extern const int rows, columns;
extern const sn::Tensor weights, input;
extern const sn::Function<sn::Tensor(sn::Tensor, sn::Tensor)> layer;
