"""Functions that sinter lacks, by formulas that keep their relative precision and do not overflow early."""

import math
from collections.abc import Callable

from ... import _core as sn
from .table import Unsupported, as_dtype, aten, lowers, widened

# Past it, 1 is lost beside the square even in float64.
_LARGE = 2.0**28


def _in_float32_or_wider(formula: Callable[[sn.Tensor], sn.Tensor]) -> Callable[[sn.Tensor], sn.Tensor]:
    return lambda x: as_dtype(formula(widened(x)), sn.sqrt(x).dtype)


def _in_float64(x: sn.Tensor, result: sn.DType) -> sn.Tensor:
    if result == sn.DType.float64:
        raise Unsupported("sinter's formula needs a wider type than float64")
    return sn.astype(as_dtype(x, result), sn.DType.float64)


@lowers(aten.asinh.default)
@_in_float32_or_wider
def asinh(x: sn.Tensor) -> sn.Tensor:
    size = sn.abs(x)
    moderate = sn.log1p(size + x * x / (1 + sn.sqrt(1 + x * x)))
    return sn.copysign(sn.where(size > _LARGE, sn.log(size) + math.log(2), moderate), x)


@lowers(aten.acosh.default)
@_in_float32_or_wider
def acosh(x: sn.Tensor) -> sn.Tensor:
    moderate = sn.log1p(x - 1 + sn.sqrt(x - 1) * sn.sqrt(x + 1))
    return sn.where(x > _LARGE, sn.log(x) + math.log(2), moderate)


@lowers(aten.atanh.default)
@_in_float32_or_wider
def atanh(x: sn.Tensor) -> sn.Tensor:
    size = sn.abs(x)
    return sn.copysign(sn.log1p(2 * (size / (1 - size))) / 2, x)


@lowers(aten.log10.default)
def log10(x: sn.Tensor) -> sn.Tensor:
    """The wider type makes it exact at powers of ten."""
    result = sn.log2(x).dtype
    return sn.astype(sn.log2(_in_float64(x, result)) * math.log10(2), result)


@lowers(aten.hypot.default)
def hypot(a: sn.Tensor, b: sn.Tensor) -> sn.Tensor:
    result = (a * b).dtype
    a, b = _in_float64(a, result), _in_float64(b, result)
    return sn.astype(sn.where(sn.isinf(a) | sn.isinf(b), math.inf, sn.sqrt(a * a + b * b)), result)
