// A product's factors as matrices in memory. The schedule's last three dimensions are its rows, columns and
// depth, and the others its batch.
#pragma once

#include "ir/limits.hpp"
#include "ir/matrices.hpp"
#include "ir/stage.hpp"

namespace sinter::ir {

struct PlacedMatrix {
  MatrixProduct::Matrix matrix;  // its word is one of the kernel's buffers
  MatrixSizes::Layout layout;
};

// The left factor for side 0, or the right one, if it is only loaded and has a stride of 1.
std::optional<PlacedMatrix> factor_matrix(const Kernel& kernel, const Schedule& schedule, int side);
// If the kernel only stores the sums, with a stride of 1 along the columns.
std::optional<PlacedMatrix> result_matrix(const Kernel& kernel, const Schedule& schedule);

// The narrowest that hold the factors exactly, and that the schedule can multiply with each other.
std::array<DType, 2> multiplied_dtypes(const Kernel& kernel, const Schedule& schedule, const Limits& limits);

// The bytes that stage_matrices adds, which are written once and read once: copies of the two factors, and
// the sums that the library leaves to a further kernel.
std::array<std::int64_t, 3> staged_bytes(const Kernel& kernel, const Schedule& schedule,
                                         const Limits& limits);

// Copies each factor that cannot be read where it lies. The library leaves whatever else is to be done to a
// further kernel.
std::vector<Stage> stage_matrices(const Kernel& kernel, const Schedule& schedule, const Limits& limits,
                                  StageBuffers& buffers);

}  // namespace sinter::ir
