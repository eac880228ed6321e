"""Views and joins. Inside a region only values count, so any view may be a reshape."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ... import _core as sn
from .table import (
    Number,
    Unsupported,
    as_dtype,
    aten,
    current_device,
    from_dtype,
    lowers,
    positions,
    to_dtype,
)


@lowers(aten.alias, aten.detach, aten.lift_fresh)
def alias(x: sn.Tensor) -> sn.Tensor:
    return x


@lowers(aten.view.default, aten._unsafe_view, aten._reshape_alias)
def view(x: sn.Tensor, shape: list[int], _strides: Any = None) -> sn.Tensor:
    return sn.reshape(x, shape)


@lowers(aten.view.dtype)
def view_as_dtype(x: sn.Tensor, dtype: torch.dtype) -> sn.Tensor:
    if sn.DType.bool in (x.dtype, to_dtype(dtype)):
        raise Unsupported("sinter keeps only the truth of a bool's byte")
    return sn.bitcast(x, to_dtype(dtype))


@lowers(aten.permute)
def permute(x: sn.Tensor, axes: list[int]) -> sn.Tensor:
    return sn.transpose(x, axes)


@lowers(aten.transpose.int, aten.t)
def transpose(x: sn.Tensor, first: int = 0, second: int = -1) -> sn.Tensor:
    axes = list(range(x.ndim))
    if axes:
        axes[first], axes[second] = axes[second], axes[first]
    return sn.transpose(x, axes)


@lowers(aten.expand)
def expand(x: sn.Tensor, shape: list[int], *, implicit: bool = False) -> sn.Tensor:
    return sn.broadcast_to(
        x, [x.shape[k - len(shape)] if size == -1 else size for k, size in enumerate(shape)]
    )


@lowers(aten.unsqueeze)
def unsqueeze(x: sn.Tensor, axis: int) -> sn.Tensor:
    return sn.expand_dims(x, [axis])


@lowers(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
def squeeze(x: sn.Tensor, dim: int | Sequence[int] | None = None) -> sn.Tensor:
    axes = range(x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    return sn.squeeze(x, [axis for axis in axes if x.ndim > 0 and x.shape[axis] == 1])


@lowers(aten.slice.Tensor)
def slice_(
    x: sn.Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> sn.Tensor:
    return sn.slice(x, dim, start, end, step)


@lowers(aten.select.int)
def select(x: sn.Tensor, axis: int, index: int) -> sn.Tensor:
    return sn.squeeze(sn.slice(x, axis, index, index + 1 or None), [axis])


@lowers(aten.split_with_sizes.default)
def split_with_sizes(x: sn.Tensor, sizes: list[int], dim: int = 0) -> list[sn.Tensor]:
    pieces, start = [], 0
    for size in sizes:
        pieces.append(sn.slice(x, dim, start, start + size))
        start += size
    return pieces


@lowers(aten.unbind.int)
def unbind(x: sn.Tensor, dim: int = 0) -> list[sn.Tensor]:
    return [select(x, dim, index) for index in range(x.shape[dim])]


@lowers(aten.flip)
def flip(x: sn.Tensor, axes: list[int]) -> sn.Tensor:
    return sn.astype(sn.flip(x, axes if x.ndim > 0 else []), x.dtype)


@lowers(aten.repeat)
def repeat(x: sn.Tensor, repeats: list[int]) -> sn.Tensor:
    return sn.tile(x, repeats)


@lowers(aten.cat.default)
def cat(pieces: list[sn.Tensor], dim: int = 0) -> sn.Tensor:
    # PyTorch lets an empty vector go with tensors of any shape.
    kept = [piece for piece in pieces if piece.shape != [0]]
    dtype = functools.reduce(torch.promote_types, [from_dtype(piece.dtype) for piece in pieces])
    return as_dtype(sn.concat(kept, dim) if kept else sn.concat(pieces, 0), to_dtype(dtype))


@lowers(aten.roll.default)
def roll(x: sn.Tensor, shifts: list[int], dims: Sequence[int] = ()) -> sn.Tensor:
    if not dims or x.ndim == 0:
        return sn.reshape(roll(sn.reshape(x, [x.size]), shifts, [0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % max(x.shape[dim], 1)
        x = sn.concat([sn.slice(x, dim, cut, None), sn.slice(x, dim, 0, cut)], dim)
    return x


@lowers(aten.constant_pad_nd)
def constant_pad_nd(x: sn.Tensor, pad: list[int], value: Number = 0) -> sn.Tensor:
    ends = list(zip(pad[::2], pad[1::2], strict=True))
    return sn.pad(x, [(0, 0)] * (x.ndim - len(ends)) + ends[::-1], value)


@lowers(aten.slice_scatter)
def slice_scatter(
    base: sn.Tensor,
    source: sn.Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> sn.Tensor:
    dim %= base.ndim
    start, end, _ = slice(start, end, step).indices(base.shape[dim])
    source = as_dtype(source, base.dtype)
    if step == 1:
        return sn.concat(
            [sn.slice(base, dim, 0, start), source, sn.slice(base, dim, max(start, end), None)], dim
        )
    where = sn.arange(source.shape[dim], current_device.get()) * step + start
    return sn.index_put(base, [*[None] * dim, where], source, sn.Combine.set, include_self=True, wrap=False)


@lowers(aten.select_scatter)
def select_scatter(base: sn.Tensor, source: sn.Tensor, dim: int, index: int) -> sn.Tensor:
    return slice_scatter(base, sn.expand_dims(source, [dim]), dim, index, index + 1 or None)


@lowers(aten.as_strided_scatter)
def as_strided_scatter(
    base: sn.Tensor, source: sn.Tensor, shape: list[int], strides: list[int], offset: int | None = None
) -> sn.Tensor:
    """The base is contiguous."""
    where = sum((positions(source, axis) * step for axis, step in enumerate(strides)), sn.Tensor(offset or 0))
    flat = sn.index_put(
        sn.reshape(base, [base.size]), [where], source, sn.Combine.set, include_self=True, wrap=False
    )
    return sn.reshape(flat, base.shape)
