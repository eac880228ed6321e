// Checks on the host's definitions of kernels and functions. Their names go into generated source.
#pragma once

#include <sinter/custom.hpp>

namespace sinter::lib {

// These throw ValueError or DTypeError, naming the cause.
void check_definition(const KernelDefinition& definition);
void check_definition(const ScalarDefinition& definition);

}  // namespace sinter::lib
