// sinter: lazy tensor expressions, fused and compiled on first use.
#pragma once

// IWYU pragma: begin_exports
#include <sinter/background.hpp>
#include <sinter/context.hpp>
#include <sinter/create.hpp>
#include <sinter/custom.hpp>
#include <sinter/dlpack.hpp>
#include <sinter/elementwise.hpp>
#include <sinter/error.hpp>
#include <sinter/eval.hpp>
#include <sinter/explain.hpp>
#include <sinter/export.hpp>
#include <sinter/indexing.hpp>
#include <sinter/jit.hpp>
#include <sinter/log.hpp>
#include <sinter/matmul.hpp>
#include <sinter/nn.hpp>
#include <sinter/reductions.hpp>
#include <sinter/scaled.hpp>
#include <sinter/scans.hpp>
#include <sinter/tensor.hpp>
#include <sinter/views.hpp>
// IWYU pragma: end_exports
