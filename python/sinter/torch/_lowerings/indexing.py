"""Gathers and scatters. As in eager, a negative index wraps in `x[i]` and is an error in most others."""

from collections.abc import Sequence

import torch

from ... import _core as sn
from .table import (
    Number,
    Operand,
    Unsupported,
    aten,
    current_device,
    is_float,
    is_on_cpu,
    lowers,
    positions,
    tensor_of,
)

_COMBINE = {
    "sum": sn.Combine.add,
    "add": sn.Combine.add,
    "prod": sn.Combine.multiply,
    "multiply": sn.Combine.multiply,
    "mean": sn.Combine.mean,
    "amax": sn.Combine.max,
    "amin": sn.Combine.min,
}


def _with_axis(x: sn.Tensor) -> sn.Tensor:
    return sn.reshape(x, x.shape or [1])


def _corner(x: sn.Tensor, shape: list[int], but: int | None = None) -> sn.Tensor:
    for axis, size in enumerate(shape):
        if axis != but:
            x = sn.slice(x, axis, 0, size)
    return x


def _check_order(base: sn.Tensor, combine: sn.Combine) -> None:
    reorders = combine in (sn.Combine.add, sn.Combine.multiply, sn.Combine.mean) and is_float(base)
    if reorders and not is_on_cpu() and torch.are_deterministic_algorithms_enabled():
        raise Unsupported("sinter's is not deterministic on a GPU")


def _put(
    base: sn.Tensor,
    indices: Sequence[sn.Tensor | None],
    values: Operand,
    combine: sn.Combine,
    *,
    include_self: bool = True,
    wrap: bool = False,
) -> sn.Tensor:
    _check_order(base, combine)
    updated = sn.index_put(_with_axis(base), indices, values, combine, include_self=include_self, wrap=wrap)
    return updated if base.ndim > 0 else sn.reshape(updated, [])


def _on_axis(base: sn.Tensor, dim: int, index: sn.Tensor) -> list[sn.Tensor | None]:
    return [*[None] * (dim % max(base.ndim, 1)), _with_axis(index)]


def _is_mask(index: sn.Tensor | None) -> bool:
    return index is not None and index.dtype in (sn.DType.bool, sn.DType.uint8)


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(x: sn.Tensor, indices: list[sn.Tensor | None]) -> sn.Tensor:
    if any(map(_is_mask, indices)):
        raise Unsupported("a mask makes a shape that depends on data")
    return sn.index(x, indices, wrap=True)


@lowers(aten.index_put, aten._unsafe_index_put)
def index_put(
    base: sn.Tensor, indices: list[sn.Tensor | None], values: sn.Tensor, accumulate: bool = False
) -> sn.Tensor:
    if not any(map(_is_mask, indices)):
        return _put(base, indices, values, sn.Combine.add if accumulate else sn.Combine.set, wrap=True)
    mask = indices[0]
    if mask is None or len(indices) > 1 or values.size != 1:
        raise Unsupported("a mask makes a shape that depends on data")
    value = sn.reshape(values, [])
    mask = sn.reshape(mask != 0, mask.shape + [1] * (base.ndim - mask.ndim))
    return sn.where(mask, base + value if accumulate else value, base)


@lowers(aten.embedding)
def embedding(table: sn.Tensor, indices: sn.Tensor, *_for_backward: Number) -> sn.Tensor:
    return sn.take(table, indices, 0, wrap=False)


@lowers(aten.index_select.default)
def index_select(x: sn.Tensor, dim: int, index: sn.Tensor) -> sn.Tensor:
    rows = sn.take(_with_axis(x), _with_axis(index), dim, wrap=False)
    return rows if x.ndim > 0 else sn.reshape(rows, [])


@lowers(aten.take)
def take(x: sn.Tensor, index: sn.Tensor) -> sn.Tensor:
    return sn.take(sn.reshape(x, [x.size]), index, 0, wrap=True)


@lowers(aten.gather.default)
def gather(x: sn.Tensor, dim: int, index: sn.Tensor, *, sparse_grad: bool = False) -> sn.Tensor:
    if index.size == 0:
        return sn.full(index.shape, 0, x.dtype, current_device.get())
    x, indices = _with_axis(x), _with_axis(index)
    picked = sn.take_along_axis(_corner(x, indices.shape, but=dim % x.ndim), indices, dim, wrap=False)
    return sn.reshape(picked, index.shape)


def _scatter(
    base: sn.Tensor,
    dim: int,
    index: sn.Tensor,
    source: Operand,
    combine: sn.Combine,
    include_self: bool = True,
) -> sn.Tensor:
    if index.size == 0:
        return base
    index = _with_axis(index)
    dim %= index.ndim
    values = _corner(_with_axis(source), index.shape) if isinstance(source, sn.Tensor) else tensor_of(source)
    # The indices may cover only a corner of the base, and never broadcast.
    if base.ndim == 0 or any(
        axis != dim and size != base.shape[axis] for axis, size in enumerate(index.shape)
    ):
        indices = [index if axis == dim else positions(index, axis) for axis in range(index.ndim)]
        return _put(base, indices, values, combine, include_self=include_self)
    _check_order(base, combine)
    return sn.put_along_axis(base, index, values, dim, combine, include_self=include_self, wrap=False)


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(
    base: sn.Tensor, dim: int, index: sn.Tensor, source: Operand, *, reduce: str | None = None
) -> sn.Tensor:
    return _scatter(base, dim, index, source, _COMBINE[reduce] if reduce else sn.Combine.set)


@lowers(aten.scatter_add.default)
def scatter_add(base: sn.Tensor, dim: int, index: sn.Tensor, source: sn.Tensor) -> sn.Tensor:
    return _scatter(base, dim, index, source, sn.Combine.add)


@lowers(aten.scatter_reduce.two)
def scatter_reduce(
    base: sn.Tensor, dim: int, index: sn.Tensor, source: sn.Tensor, reduce: str, *, include_self: bool = True
) -> sn.Tensor:
    return _scatter(base, dim, index, source, _COMBINE[reduce], include_self)


@lowers(aten.index_add.default)
def index_add(
    base: sn.Tensor, dim: int, index: sn.Tensor, source: sn.Tensor, *, alpha: Number = 1
) -> sn.Tensor:
    return _put(base, _on_axis(base, dim, index), source if alpha == 1 else source * alpha, sn.Combine.add)


@lowers(aten.index_copy.default)
def index_copy(base: sn.Tensor, dim: int, index: sn.Tensor, source: sn.Tensor) -> sn.Tensor:
    return _put(base, _on_axis(base, dim, index), source, sn.Combine.set)


@lowers(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(base: sn.Tensor, dim: int, index: sn.Tensor, value: Operand) -> sn.Tensor:
    return _put(base, _on_axis(base, dim, index), value, sn.Combine.set, wrap=True)


@lowers(aten.index_reduce.default)
def index_reduce(
    base: sn.Tensor, dim: int, index: sn.Tensor, source: sn.Tensor, reduce: str, *, include_self: bool = True
) -> sn.Tensor:
    return _put(base, _on_axis(base, dim, index), source, _COMBINE[reduce], include_self=include_self)
