// What the code in docs/custom.md takes as given.
#pragma once

#include <sinter/sinter.hpp>

#include <algorithm>

extern const sinter::Tensor x;
extern sinter::KernelDefinition definition;
