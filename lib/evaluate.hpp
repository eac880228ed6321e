// Lazy evaluation: expressions become pieces, pieces find their plans, and plans run.
#pragma once

#include "lib/program.hpp"
#include "lib/tensor_impl.hpp"

#include <span>

namespace sinter::lib {

// Gives memory to each storage that has none. Throws TraceError for a traced one.
void evaluate(Name name, std::span<Storage* const> storages);
inline void evaluate(Name name, Storage& storage) { evaluate(name, std::array{&storage}); }

// The program of these roots, once all copies between devices that it needs have been made.
Program program_after_transfers(std::span<const Ref<Expression>> roots);

// Runs all of a program but its last piece, which it gives. That piece no longer needs the expressions.
Piece run_all_but_last(Program& program, Device device);

// Gives memory for each output that is not written in place.
std::vector<runtime::Allocation> run(Piece& piece, Device device);

}  // namespace sinter::lib
