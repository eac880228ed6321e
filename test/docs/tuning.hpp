// What the code in docs/tuning.md takes as given.
#pragma once

#include <sinter/sinter.hpp>

#include <iostream>

namespace sn = sinter;

extern const sn::Tensor x;
