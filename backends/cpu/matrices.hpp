// What Code::multiply means, for the interpreter.
#pragma once

#include "ir/matrices.hpp"

namespace sinter::cpu {

void multiply_whole(const ir::MatrixProduct& product, std::span<const std::uint64_t> words);
void multiply_tile(const ir::MatrixProduct& product, std::span<const std::uint64_t> words,
                   std::span<const std::int64_t> operands, std::span<std::uint8_t> sums);

}  // namespace sinter::cpu
