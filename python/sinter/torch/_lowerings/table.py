"""The table of lowerings, and what they all use."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch._ops import OpOverload, OpOverloadPacket

from ... import _core as sn

aten = torch.ops.aten

Number = bool | int | float
Operand = sn.Tensor | Number
Lowering = TypeVar("Lowering", bound=Callable[..., Any])

LOWERINGS: dict[OpOverload, Callable[..., Any]] = {}

current_device: ContextVar[sn.Device] = ContextVar("current_device")

_DTYPES: dict[torch.dtype, sn.DType] = {getattr(torch, dtype.name): dtype for dtype in sn.DType}
_TORCH_DTYPES = {ours: theirs for theirs, ours in _DTYPES.items()}


class Unsupported(Exception):
    """The text says why, so that it can follow "as"."""


def lowers(*ops: OpOverload | OpOverloadPacket) -> Callable[[Lowering], Lowering]:
    """A packet stands for all its overloads that write nothing."""

    def register(lowering: Lowering) -> Lowering:
        for op in ops:
            overloads = [op] if isinstance(op, OpOverload) else [getattr(op, name) for name in op.overloads()]
            LOWERINGS.update(
                {overload: lowering for overload in overloads if not overload._schema.is_mutable}
            )
        return lowering

    return register


def to_dtype(dtype: torch.dtype) -> sn.DType:
    if dtype not in _DTYPES:
        raise Unsupported(f"sinter has no {dtype}")
    return _DTYPES[dtype]


def from_dtype(dtype: sn.DType) -> torch.dtype:
    return _TORCH_DTYPES[dtype]


def to_device(device: torch.device) -> sn.Device:
    if device.type not in ("cpu", "cuda"):
        raise Unsupported(f"sinter does not run on {device.type}")
    return sn.Device.cpu() if device.type == "cpu" else sn.Device.cuda(device.index)


def is_on_cpu() -> bool:
    return current_device.get().is_cpu


def tensor_of(x: Operand) -> sn.Tensor:
    return x if isinstance(x, sn.Tensor) else sn.Tensor(x)


def is_float(x: sn.Tensor) -> bool:
    return from_dtype(x.dtype).is_floating_point


def as_dtype(x: sn.Tensor, dtype: sn.DType) -> sn.Tensor:
    return x if x.dtype == dtype else sn.astype(x, dtype)


def widened(x: sn.Tensor) -> sn.Tensor:
    """In the floating-point type that eager computes in."""
    return as_dtype(x, sn.DType.float64 if x.dtype == sn.DType.float64 else sn.DType.float32)


def positions(x: sn.Tensor, axis: int) -> sn.Tensor:
    """0, 1, ... along one axis, ready to broadcast with `x`."""
    shape = [1] * x.ndim
    shape[axis] = x.shape[axis]
    return sn.reshape(sn.arange(x.shape[axis], current_device.get()), shape)
