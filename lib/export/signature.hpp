// The arguments of an exported function: how they follow from its sizes, and its sizes from them.
#pragma once

#include "jit/archive.hpp"

#include <sinter/export.hpp>

#include <span>

namespace sinter::lib {

// Fills in the archive's sizes and arguments. Throws ValueError or ShapeError if the options make no sense.
void describe_arguments(std::span<const Tensor* const> examples, const ExportOptions& options,
                        runtime::Archive& archive);

std::int64_t count_cases(const runtime::Archive& archive);
Dims sizes_of(const runtime::Archive& archive, std::int64_t which_case);

// Placeholders that lie as the examples do, or numbers.
std::vector<Tensor> arguments_for(const runtime::Archive& archive, std::span<const Tensor* const> examples,
                                  const Dims& sizes);

// Throws, naming the argument, unless they have the right number, dtypes and shapes.
std::uint32_t case_of(const runtime::Archive& archive, std::span<const Tensor> arguments);

// As in "float32 [n0, 128], a float64 number; n0 from 1 to 64".
std::string signature_of(const runtime::Archive& archive);

}  // namespace sinter::lib
