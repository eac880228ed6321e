"""Reductions and scans."""

from collections.abc import Callable, Sequence

import torch

from ... import _core as sn
from .table import Number, as_dtype, aten, current_device, lowers, positions, to_dtype, widened

Dim = int | Sequence[int] | None
Reduction = Callable[[sn.Tensor, list[int], bool, sn.DType | None], sn.Tensor]


def _axes(x: sn.Tensor, dim: Dim) -> list[int]:
    """An empty list means all axes too."""
    return [dim] if isinstance(dim, int) else list(dim or range(x.ndim))


def _plain(reduce: Reduction) -> Callable[..., sn.Tensor]:
    def lowering(
        x: sn.Tensor, dim: Dim = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
    ) -> sn.Tensor:
        return reduce(x, _axes(x, dim), keepdim, dtype and to_dtype(dtype))

    return lowering


lowers(aten.sum.default, aten.sum.dim_IntList)(_plain(sn.sum))
lowers(aten.prod.default, aten.prod.dim_int)(_plain(sn.prod))
lowers(aten.mean.default, aten.mean.dim)(_plain(sn.mean))
lowers(aten.logsumexp.default)(_plain(sn.logsumexp))
lowers(aten.amax, aten.max.default)(_plain(sn.max))
lowers(aten.amin, aten.min.default)(_plain(sn.min))
lowers(aten.argmax)(_plain(sn.argmax))
lowers(aten.argmin)(_plain(sn.argmin))


def _quantifier(reduce: Reduction) -> Callable[..., sn.Tensor]:
    def lowering(x: sn.Tensor, dim: Dim = None, keepdim: bool = False) -> sn.Tensor:
        axes = [] if dim is not None and not isinstance(dim, int) and not dim else _axes(x, dim)
        return reduce(x, axes, keepdim, x.dtype if x.dtype == sn.DType.uint8 else None)

    return lowering


lowers(aten.any.default, aten.any.dim, aten.any.dims)(_quantifier(sn.any))
lowers(aten.all.default, aten.all.dim, aten.all.dims)(_quantifier(sn.all))


@lowers(aten.max.dim)
def max_with_position(x: sn.Tensor, dim: int, keepdim: bool = False) -> tuple[sn.Tensor, sn.Tensor]:
    return sn.max(x, [dim], keepdim), sn.argmax(x, [dim], keepdim)


@lowers(aten.min.dim)
def min_with_position(x: sn.Tensor, dim: int, keepdim: bool = False) -> tuple[sn.Tensor, sn.Tensor]:
    return sn.min(x, [dim], keepdim), sn.argmin(x, [dim], keepdim)


@lowers(aten.var.correction)
def var(
    x: sn.Tensor, dim: Dim = None, *, correction: Number | None = None, keepdim: bool = False
) -> sn.Tensor:
    return sn.var(x, _axes(x, dim), 1 if correction is None else correction, keepdim)


@lowers(aten.std.correction)
def std(
    x: sn.Tensor, dim: Dim = None, *, correction: Number | None = None, keepdim: bool = False
) -> sn.Tensor:
    return as_dtype(sn.sqrt(var(widened(x), dim, correction=correction, keepdim=keepdim)), x.dtype)


def _running(scan: Callable[[sn.Tensor, int, sn.DType | None], sn.Tensor]) -> Callable[..., sn.Tensor]:
    def lowering(x: sn.Tensor, dim: int, *, dtype: torch.dtype | None = None) -> sn.Tensor:
        return scan(x, dim, dtype and to_dtype(dtype))

    return lowering


lowers(aten.cumsum.default)(_running(sn.cumsum))
lowers(aten.cumprod.default)(_running(sn.cumprod))
lowers(aten.logcumsumexp.default, aten._logcumsumexp)(_running(sn.logcumsumexp))


def _with_last_position(x: sn.Tensor, extremes: sn.Tensor, dim: int) -> tuple[sn.Tensor, sn.Tensor]:
    if x.ndim == 0:
        return extremes, sn.full([], 0, sn.DType.int64, current_device.get())
    return extremes, sn.cummax(sn.where((x == extremes) | sn.isnan(x), positions(x, dim), 0), dim)


@lowers(aten.cummax.default)
def cummax(x: sn.Tensor, dim: int) -> tuple[sn.Tensor, sn.Tensor]:
    return _with_last_position(x, sn.cummax(x, dim), dim)


@lowers(aten.cummin.default)
def cummin(x: sn.Tensor, dim: int) -> tuple[sn.Tensor, sn.Tensor]:
    return _with_last_position(x, sn.cummin(x, dim), dim)
