"""Matrix products, where sinter's are no slower than ATen's. Those with a vector decompose into sums."""

import torch

from ... import _core as sn
from . import float8
from .table import (
    Number,
    Unsupported,
    as_dtype,
    aten,
    current_device,
    is_float,
    is_on_cpu,
    lowers,
    to_dtype,
    widened,
)

_NARROW = (sn.DType.float16, sn.DType.bfloat16)


def _wide_product(a: sn.Tensor, b: sn.Tensor) -> sn.Tensor:
    # sinter widens the elements first.
    if is_on_cpu() and a.dtype in _NARROW and torch.cpu._is_avx512_bf16_supported():
        raise Unsupported("it has this processor's instructions for 16-bit products")
    return sn.matmul(a, b, sn.DType.float32 if a.dtype in _NARROW else a.dtype)


@lowers(aten.mm.default, aten.bmm.default)
def product(a: sn.Tensor, b: sn.Tensor) -> sn.Tensor:
    """A narrow result is rounded as eager's is, since a softmax of large scores magnifies its last bit."""
    return as_dtype(_wide_product(a, b), a.dtype)


@lowers(aten.addmm.default, aten.baddbmm.default)
def add_product(
    base: sn.Tensor, a: sn.Tensor, b: sn.Tensor, *, beta: Number = 1, alpha: Number = 1
) -> sn.Tensor:
    """A narrow float is rounded once, at the end. As in BLAS, a factor of 0 hides even a NaN."""
    if base.dtype != a.dtype:
        raise Unsupported("its operands differ in dtype")
    if is_float(a):
        base = widened(base)
    else:
        beta, alpha = int(beta), int(alpha)
    total = _scaled(_wide_product(a, b), alpha)
    return as_dtype(total if beta == 0 else total + _scaled(base, beta), a.dtype)


@lowers(aten._scaled_mm.default)
def scaled_product(
    a: sn.Tensor,
    b: sn.Tensor,
    scale_a: sn.Tensor,
    scale_b: sn.Tensor,
    bias: sn.Tensor | None = None,
    scale_result: sn.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> sn.Tensor:
    if scale_result is not None:
        raise Unsupported("its result is scaled")
    total = sn.scaled_matmul(a, scale_a, b, scale_b)
    if bias is not None:
        total = total + widened(bias)
    return float8.converted(total, a.dtype if out_dtype is None else to_dtype(out_dtype))


def _scaled(x: sn.Tensor, factor: Number) -> sn.Tensor:
    if factor == 0:
        return sn.full(x.shape, 0, x.dtype, current_device.get())
    return x if factor == 1 else x * factor
