// What the code in docs/cache.md takes as given.
#pragma once

#include <sinter/sinter.hpp>

#include <iostream>

void run_the_model();
