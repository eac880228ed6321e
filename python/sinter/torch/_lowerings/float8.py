"""Conversions to 8-bit floats, where eager's differ from sinter's."""

import functools
import math

import torch

from ... import _core as sn

DTYPES = (sn.DType.float8_e4m3fn, sn.DType.float8_e5m2)

# Halfway from the largest e4m3 to the next power of two's code, which is NaN's.
_LAST_TO_ROUND_DOWN = 464


@functools.cache
def _becomes_nan(value: float) -> bool:
    """Some versions of PyTorch saturate, as sinter does."""
    with torch.utils._python_dispatch._disable_current_modes():
        return math.isnan(torch.tensor(value, device="cpu").to(torch.float8_e4m3fn).item())


def converted(x: sn.Tensor, dtype: sn.DType) -> sn.Tensor:
    """A copy in any dtype."""
    if dtype in DTYPES and x.dtype != dtype:
        x = sn.astype(x, sn.DType.float32)
        if dtype == sn.DType.float8_e4m3fn and _becomes_nan(math.inf):
            is_lost = sn.abs(x) > _LAST_TO_ROUND_DOWN if _becomes_nan(1e3) else sn.isinf(x)
            x = sn.where(is_lost, math.nan, x)
    return sn.astype(x, dtype)
