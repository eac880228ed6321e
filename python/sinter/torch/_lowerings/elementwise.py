"""Pointwise operators. sinter broadcasts and promotes as PyTorch does, so most map one to one."""

import operator
from collections.abc import Callable

import torch

from ... import _core as sn
from .table import Number, Operand, as_dtype, aten, from_dtype, is_float, lowers, tensor_of, to_dtype

_SAME_NAME = """
    abs sign signbit floor ceil trunc sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tan asin acos atan sinh cosh
    tanh erf isnan isinf isfinite logical_not logical_and logical_or logical_xor relu sigmoid silu copysign
    minimum maximum atan2 logaddexp
"""
for _name in _SAME_NAME.split():
    lowers(getattr(aten, _name))(getattr(sn, _name))
lowers(aten.round.default)(sn.round)
lowers(aten.where.self, aten.where.ScalarSelf, aten.where.ScalarOther, aten.where.Scalar)(sn.where)
lowers(aten.neg)(operator.neg)
lowers(aten.bitwise_not)(operator.invert)


def _converted(x: Operand, dtype: sn.DType) -> Operand:
    """A number stays one, but wraps or is rounded as if it were an element."""
    if isinstance(x, sn.Tensor):
        return as_dtype(x, dtype)
    exact = torch.tensor(x, dtype=torch.float64 if isinstance(x, float) else None, device="cpu")
    number: Number = exact.to(from_dtype(dtype)).item()
    return number


def _in_common_dtype(
    function: Callable[[sn.Tensor, Operand], sn.Tensor],
) -> Callable[[Operand, Operand], sn.Tensor]:
    """Eager converts both operands first, where sinter would see their exact values."""

    def lowering(a: Operand, b: Operand) -> sn.Tensor:
        dtype = (tensor_of(a) * b).dtype
        if from_dtype(dtype).is_floating_point and not any(
            isinstance(x, sn.Tensor) and is_float(x) for x in (a, b)
        ):
            dtype = to_dtype(torch.get_default_dtype())
        return function(tensor_of(_converted(a, dtype)), _converted(b, dtype))

    return lowering


for _op, _function in {
    aten.fmod: sn.fmod,
    aten.remainder: operator.mod,
    aten.pow.Tensor_Tensor: operator.pow,
    aten.eq: operator.eq,
    aten.ne: operator.ne,
    aten.lt: operator.lt,
    aten.le: operator.le,
    aten.gt: operator.gt,
    aten.ge: operator.ge,
    aten.bitwise_left_shift: operator.lshift,
    aten.bitwise_right_shift: operator.rshift,
    aten.__lshift__: operator.lshift,
    aten.__rshift__: operator.rshift,
}.items():
    lowers(_op)(_in_common_dtype(_function))

lowers(aten.mul)(lambda a, b: tensor_of(a) * b)
lowers(aten.floor_divide)(lambda a, b: tensor_of(a) // b)
lowers(aten.pow.Tensor_Scalar, aten.pow.Scalar)(operator.pow)
lowers(aten.bitwise_and)(operator.and_)
lowers(aten.bitwise_or)(operator.or_)
lowers(aten.bitwise_xor)(operator.xor)


def _with_scaled(
    combine: Callable[[sn.Tensor, Operand], sn.Tensor], a: Operand, b: Operand, alpha: Number
) -> sn.Tensor:
    plain = combine(tensor_of(a), b)
    if alpha == 1:
        return plain
    # The product is in the dtype of the result, which may be wider than that of its factors.
    scaled = as_dtype(b, plain.dtype) * alpha if isinstance(b, sn.Tensor) else tensor_of(b) * alpha
    return as_dtype(combine(tensor_of(a), scaled), plain.dtype)


@lowers(aten.add)
def add(a: Operand, b: Operand, alpha: Number = 1) -> sn.Tensor:
    return _with_scaled(operator.add, a, b, alpha)


@lowers(aten.sub)
def sub(a: Operand, b: Operand, alpha: Number = 1) -> sn.Tensor:
    return _with_scaled(operator.sub, a, b, alpha)


@lowers(aten.div)
def div(a: Operand, b: Operand, *, rounding_mode: str | None = None) -> sn.Tensor:
    if rounding_mode == "trunc":
        return sn.trunc_divide(a, b)
    return tensor_of(a) // b if rounding_mode == "floor" else tensor_of(a) / b


@lowers(aten.reciprocal)
def reciprocal(x: sn.Tensor) -> sn.Tensor:
    return 1 / x


@lowers(aten.fmax)
def fmax(a: sn.Tensor, b: sn.Tensor) -> sn.Tensor:
    return sn.where((a > b) | sn.isnan(b), a, b)


@lowers(aten.fmin)
def fmin(a: sn.Tensor, b: sn.Tensor) -> sn.Tensor:
    return sn.where((a < b) | sn.isnan(b), a, b)


@lowers(aten.frac)
def frac(x: sn.Tensor) -> sn.Tensor:
    return x - sn.trunc(x)


@lowers(aten.clamp)
def clamp(x: sn.Tensor, min: Operand | None = None, max: Operand | None = None) -> sn.Tensor:
    def bound(value: Operand | None) -> Operand | None:
        return _converted(value, (x * value).dtype) if isinstance(value, int) else value

    return sn.clip(x, bound(min), bound(max))
