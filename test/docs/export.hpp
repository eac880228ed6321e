// What the code in docs/export.md takes as given.
#pragma once

#include <sinter/sinter.hpp>

extern const sinter::Function<sinter::Tensor(sinter::Tensor)> classify;
extern const float* rows;
extern const int batch;
