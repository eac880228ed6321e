// Declares the parts of Eigen's Tensor module that sinter translates, so that a program that does not use the
// module need not compile it.
#pragma once

#include <Eigen/Core>

// clang-format off
namespace Eigen {

struct DefaultDevice;
template <class, class> class TensorDevice;
template <class, class> struct TensorEvaluator;

template <class> struct MakePointer;
template <class, int> class TensorBase;
template <class, int, int, class> class Tensor;
template <class, class, int, class> class TensorFixedSize;
template <class, int, template <class> class> class TensorMap;

template <class, class> class TensorCwiseNullaryOp;
template <class, class> class TensorCwiseUnaryOp;
template <class, class, class> class TensorCwiseBinaryOp;
template <class, class, class> class TensorSelectOp;
template <class, class> class TensorConversionOp;
template <class> class TensorForcedEvalOp;

template <class, class> class TensorReshapingOp;
template <class, class> class TensorShufflingOp;
template <class> class TensorLayoutSwapOp;
template <class, class> class TensorBroadcastingOp;
template <class, class, class> class TensorSlicingOp;
template <class, class, class, class> class TensorStridingSlicingOp;
template <class, class> class TensorStridingOp;
template <class, class> class TensorReverseOp;
template <Index, class> class TensorChippingOp;
template <class, class> class TensorPaddingOp;
template <class, class, class> class TensorConcatenationOp;

template <class, class, class, template <class> class> class TensorReductionOp;
template <class, class, class> class TensorTupleReducerOp;
template <class, class, class> class TensorPairReducerOp;
template <class, class> class TensorScanOp;

template <class, class, class, class> class TensorContractionOp;
struct NoOpOutputKernel;

namespace internal {

template <class> struct scalar_mod_op;
template <class> struct scalar_clamp_op;

template <class> struct SumReducer;
template <class> struct ProdReducer;
template <class> struct MeanReducer;
template <class, int> struct MinReducer;
template <class, int> struct MaxReducer;
struct AndReducer;
struct OrReducer;
template <class> struct ArgMinTupleReducer;
template <class> struct ArgMaxTupleReducer;
template <class> struct ArgMinPairReducer;
template <class> struct ArgMaxPairReducer;

}  // namespace internal
}  // namespace Eigen
// clang-format on
