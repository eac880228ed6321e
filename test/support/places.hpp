// Runs one test body wherever kernels can run on this machine.
//
// SINTER_TEST_PLACES narrows the places to a comma-separated list of portable, avx2, avx512, cuda and
// interpreter. The interpreter is slow, so it is a place only if it is listed or nothing else can run.
#pragma once

#include <sinter/sinter.hpp>

#include <functional>
#include <string>
#include <vector>

namespace sn = sinter;

namespace test {

struct Place {
  std::string name;
  sn::Device device;
  sn::Options options;

  bool is_gpu() const { return device.type() == sn::DeviceType::cuda; }
};

using Body = std::function<void(const Place&)>;

// The first call prints a line for each place that is absent.
const std::vector<Place>& places();

// False only for a GPU's target in a build without CUDA, which the first such call prints.
bool plans_for(const std::string& target);

// Whether graphs meant for a GPU can be compiled here although they cannot run.
bool compiles_for_absent_gpu();

// Each of these runs `body` under a fresh context that has the place's options.

void on(const Place& place, const Body& body);
// Every CPU instruction set, and the GPU.
void on_each_place(const Body& body);
// The best CPU instruction set, and the GPU: for behaviour that generated code has no part in.
void on_each_device(const Body& body);
// The same, but never the interpreter, which would take hours over a large tensor.
void on_each_fast_device(const Body& body);
// The best CPU instruction set, or else the interpreter.
void on_cpu(const Body& body);

}  // namespace test
