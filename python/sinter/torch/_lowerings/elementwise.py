"""Pointwise operators. sinter broadcasts and promotes as PyTorch does, so most map one to one."""

import math
import operator
from collections.abc import Callable

import torch

from ... import _core as sn
from .table import Number, Operand, aten, lowers, tensor_of, to_dtype

_SAME_NAME = """
    abs sign signbit floor ceil trunc sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tan asin acos atan sinh cosh
    tanh erf isnan isinf isfinite logical_not logical_and logical_or logical_xor relu sigmoid silu fmod copysign
    minimum maximum atan2 logaddexp
"""
for _name in _SAME_NAME.split():
    lowers(getattr(aten, _name))(getattr(sn, _name))
lowers(aten.round.default)(sn.round)
lowers(aten.where.self)(sn.where)
lowers(aten.neg)(operator.neg)
lowers(aten.bitwise_not)(operator.invert)


def _on_tensors(
    function: Callable[[sn.Tensor, Operand], sn.Tensor],
) -> Callable[[Operand, Operand], sn.Tensor]:
    return lambda a, b: function(tensor_of(a), b)


for _op, _function in {
    aten.mul: operator.mul,
    aten.floor_divide: operator.floordiv,
    aten.remainder: operator.mod,
    aten.pow: operator.pow,
    aten.eq: operator.eq,
    aten.ne: operator.ne,
    aten.lt: operator.lt,
    aten.le: operator.le,
    aten.gt: operator.gt,
    aten.ge: operator.ge,
    aten.bitwise_and: operator.and_,
    aten.bitwise_or: operator.or_,
    aten.bitwise_xor: operator.xor,
    aten.bitwise_left_shift: operator.lshift,
    aten.bitwise_right_shift: operator.rshift,
    aten.__lshift__: operator.lshift,
    aten.__rshift__: operator.rshift,
}.items():
    lowers(_op)(_on_tensors(_function))


def _scaled(x: Operand, alpha: Number) -> Operand:
    return x if alpha == 1 else x * alpha


@lowers(aten.add)
def add(a: Operand, b: Operand, alpha: Number = 1) -> sn.Tensor:
    return tensor_of(a) + _scaled(b, alpha)


@lowers(aten.sub)
def sub(a: Operand, b: Operand, alpha: Number = 1) -> sn.Tensor:
    return tensor_of(a) - _scaled(b, alpha)


@lowers(aten.div)
def div(a: Operand, b: Operand, *, rounding_mode: str | None = None) -> sn.Tensor:
    if rounding_mode == "trunc":
        return sn.trunc_divide(a, b)
    return tensor_of(a) // b if rounding_mode == "floor" else tensor_of(a) / b


@lowers(aten.reciprocal)
def reciprocal(x: sn.Tensor) -> sn.Tensor:
    return 1 / x


@lowers(aten.log10)
def log10(x: sn.Tensor) -> sn.Tensor:
    return sn.log2(x) * math.log10(2)


@lowers(aten.clamp)
def clamp(x: sn.Tensor, min: Operand | None = None, max: Operand | None = None) -> sn.Tensor:
    return sn.clip(x, min, max)


@lowers(torch.ops.prims.convert_element_type)
def convert_element_type(x: sn.Tensor, dtype: torch.dtype) -> sn.Tensor:
    return sn.astype(x, to_dtype(dtype))
