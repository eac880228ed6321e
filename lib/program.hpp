// Takes lazy expressions out of their shared, changing graph: first as a list, then as an ir::Graph.
#pragma once

#include "ir/graph.hpp"
#include "jit/plan.hpp"
#include "lib/expression.hpp"

#include <bit>
#include <span>
#include <vector>

namespace sinter::lib {

struct Statement {
  Ref<Expression> expression;
  SmallVector<int, 3> operands;  // earlier statements
  Memory memory;                 // if it has been evaluated
  // Its value is there, or will be by the time it is needed, so it is not to be computed.
  bool is_given = false;
  bool is_wanted = false;
  int uses = 0;
  int last_use = -1;

  bool is_computed() const { return !is_given && !operands.empty(); }
};

// All that the roots need, in program order.
struct Program {
  // A transfer ends the search unless `through_transfers`.
  Program(std::span<const Ref<Expression>> roots, bool through_transfers);

  std::vector<Statement> statements;
  std::vector<int> roots;
};

// Some consecutive statements, ready to plan.
struct Piece {
  // With `float_arguments`, floating-point numbers are arguments rather than part of the graph, so that a
  // changing one does not make a new plan. A traced input or scalar is bound to the word that it names, among
  // the first `traced_words`.
  Piece(const Program& program, int begin, int end, bool float_arguments, int traced_words = 0);

  ir::Graph graph;
  runtime::Words words;
  std::vector<int> outputs;                                // the statement of each of the graph's outputs
  std::vector<Memory> inputs;                              // keeps the words valid
  std::vector<std::shared_ptr<const ir::HostCall>> calls;  // keeps the host's functions there for a plan
};

// What the key knows about an array's address. Whether it starts a cache line matters only to a large one's
// stores, and would multiply the keys of small ones.
inline int alignment_of(std::uint64_t address, std::int64_t bytes) {
  constexpr std::int64_t large = 4 << 20;
  return bytes >= large && address % 64 == 0 ? 64 : 1 << std::countr_zero(address | 16);
}

// The single value in this memory.
ir::Scalar read_scalar(const Memory& memory, DType dtype);

}  // namespace sinter::lib
