// The host's own kernels and functions, as far as graphs, plans and back ends need to know them.
#pragma once

#include "ir/graph.hpp"

#include <sinter/custom.hpp>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sinter::ir {

// One parameter of a custom kernel, and what a call has for it.
struct Binding {
  // Files store these numbers.
  enum class Kind : std::uint8_t { absent = 0, input = 1, update = 2, output = 3, scalar = 4, constant = 5 };

  std::string name;
  Kind kind = Kind::absent;
  std::optional<DType> dtype = {};  // an absent tensor may lack one
  Shape shape = {};
  Scalar constant = {};
  // In a graph, which of the call's operands it is. An empty tensor is none.
  int operand = -1;

  // In a launch, the argument word that holds it or points to it.
  int word = -1;
  // A scalar is converted from this dtype. It lies in memory if it had to be computed.
  DType given = DType::float32;
  bool is_in_memory = false;

  bool is_tensor() const { return kind == Kind::input || kind == Kind::update || kind == Kind::output; }
  bool is_written() const { return kind == Kind::update || kind == Kind::output; }
};

// For keys: no two definitions in a process have the same.
std::int64_t new_definition_id();

}  // namespace sinter::ir

namespace sinter::detail {

struct KernelCall {
  std::shared_ptr<const KernelDefinition> definition;
  std::int64_t id = 0;
  std::vector<ir::Binding> bindings;

  // All but which kernel it is.
  void append_to(Key& key) const;
};

struct CustomAccess {
  static KernelArguments arguments(const KernelCall& call) { return KernelArguments(call); }
  static CpuTask task(const KernelCall& call, const std::uint64_t* words, std::int64_t index) {
    return {call, words, index};
  }
  static const CustomKernelImpl& impl(const CustomKernel& kernel) { return *kernel.impl_; }
};

}  // namespace sinter::detail

namespace sinter::ir {

// What the nodes of one call share. Each has all the call's operands, so any of them may be left out.
struct HostCall : detail::KernelCall {
  // For a parameter whose value follows from the sizes.
  std::function<Scalar(std::size_t parameter, const KernelArguments&)> scalar_of = {};
};

// One configuration of a call, for one kind of device. Its sizes are its last argument words, so that many
// calls share it, and its shapes say only their ranks. On a CPU those words are the number of tasks and the
// tensors' extents; on a GPU, the second and third extents of the grid and the bytes of shared memory.
struct HostKernel : detail::KernelCall {
  int first_size_word = 0;
  std::array<int, 3> block = {1, 1, 1};
};

struct HostFunction {
  std::int64_t id;
  std::string name;
  std::vector<DType> parameters;
  std::string cuda;
};

// Of a node that is part of a call.
inline int first_operand_of_call(const Node& node) { return node.kind == NodeKind::write ? 1 : 0; }

// Which of a node's operands are arrays that it overwrites.
SmallVector<int, 2> overwritten_operands(const Node& node);

}  // namespace sinter::ir
