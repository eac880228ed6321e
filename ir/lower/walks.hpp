// The orders in which a block goes through its rows.
#pragma once

#include "ir/lower/turns.hpp"

namespace sinter::ir {

// Each pass goes along some rows, with their states in registers.
void go_along_rows(Workbench& bench, Turns& turns);

// Each turn along the reduced axes goes across the block's columns, with their states in scratch memory.
void sweep_columns(Workbench& bench, Turns& turns);

// A matrix product goes through its tile in panels, which are packed in scratch memory.
void multiply_panels(Workbench& bench, Turns& turns);

}  // namespace sinter::ir
