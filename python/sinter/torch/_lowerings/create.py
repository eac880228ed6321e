"""Constants, ranges, copies and casts. Their layout and device are the graph's business."""

import math
from typing import Any

import torch

from ... import _core as sn
from . import float8
from .table import Number, Operand, Unsupported, aten, current_device, from_dtype, lowers, tensor_of, to_dtype


def _filled(shape: list[int], value: Operand, dtype: torch.dtype | None, default: sn.DType) -> sn.Tensor:
    result = default if dtype is None else to_dtype(dtype)
    if result in float8.DTYPES:
        value = float8.converted(tensor_of(value), result)
    return sn.full(shape, value, result, current_device.get())


def _dtype_for(*numbers: Number) -> sn.DType:
    if any(isinstance(number, float) for number in numbers):
        return to_dtype(torch.get_default_dtype())
    return sn.DType.bool if all(isinstance(number, bool) for number in numbers) else sn.DType.int64


@lowers(aten.full.default)
def full(shape: list[int], value: Number, *, dtype: torch.dtype | None = None, **_: Any) -> sn.Tensor:
    return _filled(shape, value, dtype, _dtype_for(value))


@lowers(aten.full_like.default, aten.fill.Scalar, aten.fill.Tensor)
def full_like(x: sn.Tensor, value: Operand, *, dtype: torch.dtype | None = None, **_: Any) -> sn.Tensor:
    return _filled(x.shape, value, dtype, x.dtype)


@lowers(aten.scalar_tensor.default)
def scalar_tensor(value: Number, *, dtype: torch.dtype | None = None, **_: Any) -> sn.Tensor:
    return _filled([], value, dtype, _dtype_for(0.0))


@lowers(aten.empty.memory_format, aten.empty_strided.default, aten.empty_permuted.default)
def empty(shape: list[int], *_layout: Any, dtype: torch.dtype | None = None, **_: Any) -> sn.Tensor:
    return _filled(shape, 0, dtype, _dtype_for(0.0))


@lowers(aten.arange.start_step)
def arange(
    start: Number, end: Number, step: Number = 1, *, dtype: torch.dtype | None = None, **_: Any
) -> sn.Tensor:
    result = _dtype_for(start, end, step, 0) if dtype is None else to_dtype(dtype)
    if result == sn.DType.int64:
        start, end, step = int(start), int(end), int(step)
    if all(isinstance(number, int) for number in (start, end, step)):
        steps = sn.arange(max(int(-((start - end) // step)), 0), current_device.get())
    elif not from_dtype(result).is_floating_point:
        raise Unsupported("eager truncates its arguments in a way of its own")
    else:
        steps = sn.astype(sn.arange(math.ceil((end - start) / step), current_device.get()), sn.DType.float64)
    return sn.astype(steps * step + start, result)


@lowers(aten._to_copy.default, aten.clone.default, aten.lift_fresh_copy.default)
def convert(x: Operand, *, dtype: torch.dtype | None = None, **_: Any) -> sn.Tensor:
    if not isinstance(x, sn.Tensor):
        return _filled([], x, dtype, _dtype_for(x))
    return float8.converted(x, x.dtype if dtype is None else to_dtype(dtype))


@lowers(torch.ops.prims.convert_element_type)
def convert_element_type(x: sn.Tensor, dtype: torch.dtype) -> sn.Tensor:
    return convert(x, dtype=dtype)


@lowers(aten.copy.default)
def copy(target: sn.Tensor, source: Operand, _non_blocking: bool = False) -> sn.Tensor:
    return _filled(target.shape, source, None, target.dtype)
