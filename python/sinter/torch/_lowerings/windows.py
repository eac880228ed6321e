"""Views that step along several axes at once. They are gathers whose indices sinter makes part of the address."""

from ... import _core as sn
from .table import aten, current_device, lowers


def _range(count: int) -> sn.Tensor:
    return sn.arange(count, current_device.get())


def _moved_last(x: sn.Tensor, *axes: int) -> list[int]:
    last = [axis % x.ndim for axis in axes]
    return [axis for axis in range(x.ndim) if axis not in last] + last


@lowers(aten.diagonal.default, aten.diagonal_copy.default)
def diagonal(x: sn.Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> sn.Tensor:
    row, column = max(-offset, 0), max(offset, 0)
    steps = _range(max(min(x.shape[dim1] - row, x.shape[dim2] - column), 0))
    matrices = sn.transpose(x, _moved_last(x, dim1, dim2))
    return sn.index(matrices, [*[None] * (x.ndim - 2), steps + row, steps + column], wrap=False)


@lowers(aten.trace.default)
def trace(x: sn.Tensor) -> sn.Tensor:
    return sn.sum(diagonal(x), [0])


@lowers(aten.diagonal_scatter.default)
def diagonal_scatter(
    base: sn.Tensor, source: sn.Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> sn.Tensor:
    order = _moved_last(base, dim1, dim2)
    steps = _range(source.shape[-1])
    indices = [*[None] * (base.ndim - 2), steps + max(-offset, 0), steps + max(offset, 0)]
    updated = sn.index_put(
        sn.transpose(base, order), indices, source, sn.Combine.set, include_self=True, wrap=False
    )
    return sn.transpose(updated, [order.index(axis) for axis in range(base.ndim)])


@lowers(aten.unfold.default, aten.unfold_copy.default)
def unfold(x: sn.Tensor, dim: int, size: int, step: int) -> sn.Tensor:
    if x.ndim == 0:
        return sn.full([size], x, x.dtype, current_device.get())
    dim %= x.ndim
    starts = sn.expand_dims(_range((x.shape[dim] - size) // step + 1) * step, [1])
    windows = sn.take(x, starts + _range(size), dim, wrap=False)
    return sn.transpose(windows, _moved_last(windows, dim + 1))
